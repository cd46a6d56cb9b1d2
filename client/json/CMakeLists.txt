splatd_library(message_json SOURCES message_json.cc
               PRIVATE protobuf::libprotobuf nlohmann_json::nlohmann_json)
target_compile_options(splatd_message_json PRIVATE -O0) # Slow to optimise, and seldom run.
