splatd_library(config
  SOURCES address.cc auth.cc budget_keys.cc config_file.cc settings.cc tls.cc
  PUBLIC splatd_proto splatd_scheduler
  PRIVATE splatd_cli OpenSSL::Crypto)
