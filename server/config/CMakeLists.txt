splatd_library(config
  SOURCES address.cc auth.cc budget_keys.cc config_file.cc settings.cc text_file.cc
  PUBLIC splatd_proto splatd_scheduler)
