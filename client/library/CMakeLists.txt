splatd_library(client SOURCES assembly.cc client.cc connection.cc watch_session.cc
               PUBLIC splatd_image splatd_proto absl::time PRIVATE absl::random_random)
