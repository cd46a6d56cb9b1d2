splatd_library(client SOURCES assembly.cc client.cc connection.cc watch_session.cc
               PUBLIC splatd_image splatd_proto absl::time PRIVATE absl::random_random)
# These files only set up calls, and gRPC's templates are slow to optimise.
set_source_files_properties(client.cc connection.cc watch_session.cc PROPERTIES COMPILE_OPTIONS -O0)
