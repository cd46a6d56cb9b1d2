splatd_test(math SOURCES cut_test.cc footprint_test.cc packing_test.cc sh_test.cc
            LIBRARIES splatd_render)
# Each file takes longer to read its headers than to compile.
set_target_properties(math_test PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
