splatd_library(test_support SOURCES files.cc PUBLIC GTest::gmock)

splatd_library(test_process SOURCES process.cc PUBLIC splatd_test_support)
splatd_library(test_served_scenes SOURCES served_scenes.cc PRIVATE splatd_hierarchy splatd_synth)
splatd_library(test_daemon SOURCES daemon.cc PUBLIC splatd_test_process splatd_test_served_scenes)
add_dependencies(splatd_test_daemon splatd splatctl)
