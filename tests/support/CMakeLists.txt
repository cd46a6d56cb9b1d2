splatd_library(test_support SOURCES files.cc PUBLIC GTest::gmock)
