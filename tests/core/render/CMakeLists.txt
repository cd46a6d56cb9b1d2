splatd_test(render
  SOURCES compact_test.cc
          batch_test.cc budgets_test.cc exact_test.cc lane_test.cc faults_test.cc fixture.cc live_test.cc
  LIBRARIES splatd_test_driver splatd_test_scenes)
splatd_test(sensors SOURCES depth_test.cc fixture.cc sensors_test.cc
            LIBRARIES splatd_test_driver splatd_test_scenes)
splatd_test(objects SOURCES culling_test.cc fixture.cc objects_test.cc shared_test.cc
            LIBRARIES splatd_importers splatd_test_driver splatd_test_scenes)
