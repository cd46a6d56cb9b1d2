add_subdirectory(cameras)
