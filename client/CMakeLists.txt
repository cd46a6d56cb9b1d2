add_subdirectory(splatctl)
