# The protocol. Include its headers as "splatd/v1/render.grpc.pb.h".

set(generated_dir ${CMAKE_CURRENT_BINARY_DIR}/generated)
set(protos splatd/v1/render.proto splatd/v1/config.proto splatd/v1/admin.proto)
set(generated)
foreach(stem render.pb render.grpc.pb config.pb admin.pb admin.grpc.pb)
  list(APPEND generated ${generated_dir}/splatd/v1/${stem}.h ${generated_dir}/splatd/v1/${stem}.cc)
endforeach()

file(MAKE_DIRECTORY ${generated_dir})
add_custom_command(
  OUTPUT ${generated}
  COMMAND protobuf::protoc --proto_path=. --cpp_out=${generated_dir} --grpc_out=${generated_dir}
          --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin> ${protos}
  DEPENDS ${protos}
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  COMMENT "Generating the protocol's C++")
add_custom_target(splatd_proto_generated DEPENDS ${generated})
add_dependencies(splatd_generated splatd_proto_generated)

splatd_library(proto SOURCES convert.cc ${generated} PUBLIC gRPC::grpc++ protobuf::libprotobuf)
add_dependencies(splatd_proto splatd_proto_generated)
target_include_directories(splatd_proto SYSTEM PUBLIC $<BUILD_INTERFACE:${generated_dir}>)
# Generated code is not ours to lint, and its stubs are all templates that gain nothing from -O2.
set_source_files_properties(${generated} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
list(FILTER generated INCLUDE REGEX "grpc\\.pb\\.cc$")
set_source_files_properties(${generated} PROPERTIES COMPILE_OPTIONS -O0)
