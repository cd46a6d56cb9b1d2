add_executable(splatctl main.cc)
target_link_libraries(splatctl PRIVATE splatd_cli)

# Commands on scene files.

# Commands on a daemon.
