splatd_test(scheduler
  SOURCES encoding_test.cc jobs_test.cc link_test.cc ring_socket_test.cc scheduler_test.cc
  LIBRARIES splatd_cpu splatd_exact splatd_live splatd_test_process splatd_test_served_scenes)
splatd_test(config SOURCES config_test.cc LIBRARIES splatd_config)
