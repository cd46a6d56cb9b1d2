splatd_test(daemon
  SOURCES captures_test.cc cards.cc fixture.cc host_faults_test.cc objects_test.cc
          operations_test.cc raw_call.cc render_test.cc security_test.cc shared_memory_test.cc
          video_test.cc watch_test.cc
  LIBRARIES splatd_cameras splatd_client splatd_store splatd_test_daemon)
