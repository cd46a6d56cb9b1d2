add_executable(slow_link slow_link.cc)
target_link_libraries(slow_link PRIVATE splatd_cli Boost::headers)
add_test(NAME serving COMMAND ${SYSTEM_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/serving_test.py -v)
set_tests_properties(serving PROPERTIES TIMEOUT 900 ENVIRONMENT
                     "SPLATD_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY};PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/client")

add_executable(frame_bench frame/bench.cc frame/main.cc frame/paging.cc frame/pictures.cc)
target_link_libraries(frame_bench PRIVATE splatd_cameras splatd_cli splatd_test_driver
                                          splatd_test_scalar splatd_test_sensors splatd_test_support
                                          PkgConfig::libxxhash)

splatd_library(quality SOURCES quality.cc PUBLIC splatd_test_driver)
add_executable(quality_bench quality_bench.cc)
target_link_libraries(quality_bench PRIVATE splatd_cameras splatd_cli splatd_quality)
target_compile_options(quality_bench PRIVATE -O0) # The libraries do the work.

add_executable(video_bench video_bench.cc)
target_link_libraries(video_bench PRIVATE splatd_cameras splatd_cli splatd_client)

add_executable(locate_bench locate_bench.cc)
target_link_libraries(locate_bench PRIVATE splatd_cameras splatd_cli splatd_test_photos)
target_compile_options(locate_bench PRIVATE -O0) # The libraries do the work.
