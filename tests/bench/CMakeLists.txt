
add_executable(slow_link slow_link.cc)
target_link_libraries(slow_link PRIVATE splatd_cli Boost::headers)
