# These five know neither gRPC nor Protobuf, so that they run under ThreadSanitizer.
foreach(folder scheduler encode live exact library)
  add_subdirectory(${folder})
endforeach()
add_subdirectory(config)

add_executable(splatd
  control.cc daemon.cc device.cc log.cc main.cc metrics.cc open_calls.cc saved_home.cc
  scene_paths.cc signals.cc
  rpc/acceptor.cc rpc/edge.cc rpc/exact_calls.cc rpc/library_logs.cc rpc/listener.cc rpc/replies.cc
  rpc/request_limits.cc rpc/request_size.cc rpc/request_views.cc rpc/requests.cc rpc/services.cc
  rpc/shared_call.cc rpc/tls_credentials.cc rpc/view_arrays.cc rpc/watch_call.cc
  rpc/gradient_call.cc rpc/locate_call.cc)
target_link_libraries(splatd PRIVATE
  splatd_build_cache splatd_cli splatd_config splatd_cpu splatd_exact splatd_importers splatd_library
  splatd_live absl::time gRPC::grpc++_reflection nlohmann_json::nlohmann_json
  prometheus-cpp::pull spdlog::spdlog)

# gRPC serves health without a schema. With this one linked in, reflection can describe it.
set(health grpc/health/v1/health)
add_custom_command(
  OUTPUT ${health}.pb.cc ${health}.pb.h
  COMMAND protobuf::protoc --proto_path=${PROJECT_SOURCE_DIR}/proto --cpp_out=. ${health}.proto
  DEPENDS ${PROJECT_SOURCE_DIR}/proto/${health}.proto)
add_library(splatd_health_schema OBJECT ${health}.pb.cc)
target_include_directories(splatd_health_schema SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(splatd_health_schema PRIVATE protobuf::libprotobuf)
set_target_properties(splatd_health_schema PROPERTIES UNITY_BUILD OFF)
target_link_libraries(splatd PRIVATE splatd_health_schema)

target_compile_definitions(splatd PRIVATE SPLATD_VERSION="${PROJECT_VERSION}")
# gRPC 1.51, which Debian has, states its version in no header.
set_source_files_properties(rpc/library_logs.cc rpc/tls_credentials.cc PROPERTIES
                            COMPILE_DEFINITIONS SPLATD_GRPC_MINOR=${gRPC_VERSION_MINOR})
if(TARGET absl::log_initialize)
  target_link_libraries(splatd PRIVATE absl::log_globals absl::log_initialize absl::log_sink_registry)
endif()
if(TARGET splatd_cuda)
  target_link_libraries(splatd PRIVATE splatd_cuda)
  set_source_files_properties(device.cc PROPERTIES COMPILE_DEFINITIONS SPLATD_HAS_CUDA)
endif()
