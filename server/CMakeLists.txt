add_subdirectory(scheduler)
add_subdirectory(config)

add_executable(splatd
  control.cc daemon.cc device.cc log.cc main.cc metrics.cc open_calls.cc scene_paths.cc signals.cc
  rpc/edge.cc rpc/exact_calls.cc rpc/listener.cc rpc/replies.cc rpc/requests.cc rpc/services.cc
  rpc/watch_call.cc)
target_link_libraries(splatd PRIVATE
  splatd_build_cache splatd_cli splatd_config splatd_cpu splatd_importers splatd_scheduler
  absl::time gRPC::grpc++_reflection nlohmann_json::nlohmann_json prometheus-cpp::pull spdlog::spdlog)
target_compile_definitions(splatd PRIVATE SPLATD_VERSION="${PROJECT_VERSION}")
if(TARGET splatd_cuda)
  target_link_libraries(splatd PRIVATE splatd_cuda)
  set_source_files_properties(device.cc PROPERTIES COMPILE_DEFINITIONS SPLATD_HAS_CUDA)
endif()
