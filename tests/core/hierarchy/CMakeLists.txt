splatd_test(hierarchy SOURCES builder_test.cc cluster_test.cc inputs.cc picture_test.cc verify_test.cc
            LIBRARIES splatd_hierarchy splatd_quality hwy::hwy)
# Each file takes longer to read its headers than to compile.
set_target_properties(hierarchy_test PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
