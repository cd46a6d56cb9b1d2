splatd_test(cpu SOURCES blend_test.cc footprints_test.cc LIBRARIES hwy::hwy splatd_cpu splatd_test_scenes)
# Nearly all of these files' compile time is in the headers that they share.
set_target_properties(cpu_test PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
