splatd_test(cli SOURCES cli_test.cc LIBRARIES splatd_cli)
