# Under ThreadSanitizer these take longer than all of render, so they run beside it.
splatd_test(faults SOURCES faults_test.cc fixture.cc LIBRARIES splatd_test_driver splatd_test_scenes)
splatd_test(render
  SOURCES batch_test.cc budgets_test.cc compact_test.cc exact_test.cc fixture.cc lane_test.cc
          live_test.cc scratch_test.cc
  LIBRARIES splatd_test_driver splatd_test_scenes)
splatd_test(sensors SOURCES depth_test.cc fixture.cc sensors_test.cc
            LIBRARIES splatd_test_driver splatd_test_scenes)
splatd_test(objects SOURCES culling_test.cc fixture.cc objects_test.cc shared_test.cc
            LIBRARIES splatd_importers splatd_test_driver splatd_test_scenes)
