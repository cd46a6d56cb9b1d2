splatd_library(test_support SOURCES files.cc PUBLIC GTest::gmock splatd_test_pictures)
splatd_library(test_pictures SOURCES pictures.cc PUBLIC splatd_image)

splatd_library(test_process SOURCES process.cc PUBLIC splatd_test_support)
splatd_library(test_served_scenes SOURCES served_scenes.cc PRIVATE splatd_hierarchy splatd_synth)
splatd_library(test_daemon SOURCES daemon.cc PUBLIC splatd_test_process splatd_test_served_scenes)
add_dependencies(splatd_test_daemon splatd splatctl)
# Libraries, so that they are optimised and the benchmarks can use them.
splatd_library(test_scalar SOURCES scalar_renderer.cc splat_cloud.cc PUBLIC splatd_store)
splatd_library(test_scenes SOURCES discs.cc flat_scene.cc scenes.cc
               PUBLIC splatd_render splatd_test_scalar splatd_test_sensors
               PRIVATE splatd_hierarchy splatd_test_support)
splatd_library(test_sensors SOURCES sensors.cc PUBLIC splatd_view)
splatd_library(test_driver SOURCES backends.cc driver.cc
               PUBLIC splatd_test_pictures splatd_render PRIVATE splatd_cpu)
splatd_library(test_photos SOURCES photos.cc PUBLIC splatd_fit splatd_test_driver)
if(TARGET splatd_cuda)
  target_link_libraries(splatd_test_driver PRIVATE splatd_cuda)
  target_compile_definitions(splatd_test_driver PRIVATE SPLATD_TEST_CUDA)
endif()
