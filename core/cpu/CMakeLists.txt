splatd_library(cpu
  SOURCES blend.cc cpu_backend.cc maintenance.cc project.cc sort.cc tiles.cc
  PUBLIC splatd_render
  PRIVATE TBB::tbb hwy::hwy)
# Highway compiles this file once for each instruction set, by including it again.
set_source_files_properties(blend.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
