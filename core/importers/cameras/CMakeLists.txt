splatd_library(cameras SOURCES orbit.cc)
