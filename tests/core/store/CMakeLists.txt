splatd_test(store
  SOURCES compatibility_test.cc page_cache_test.cc page_test.cc scene_file_test.cc small_scene.cc
  LIBRARIES splatd_hierarchy)
# Each file takes longer to read its headers than to compile.
set_target_properties(store_test PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
