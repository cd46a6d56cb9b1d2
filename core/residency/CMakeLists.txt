splatd_library(residency
  SOURCES arena.cc page_stream.cc page_table.cc policy.cc residency.cc
  PUBLIC splatd_store absl::btree)
