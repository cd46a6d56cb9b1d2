splatd_test(hierarchy SOURCES builder_test.cc cluster_test.cc inputs.cc page_order_test.cc
                              picture_test.cc verify_test.cc visibility_test.cc
            LIBRARIES splatd_hierarchy splatd_quality hwy::hwy)
