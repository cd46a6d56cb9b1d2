splatd_library(cpu
  SOURCES blend.cc cpu_device.cc cpu_workspace.cc footprints.cc maintenance.cc project.cc resolve.cc
          sort.cc tiles.cc
  PUBLIC splatd_render
  PRIVATE TBB::tbb hwy::hwy)
# Highway compiles these files once for each instruction set, by including them again. They need
# vectors of a fixed size, with four elements or more.
set_source_files_properties(blend.cc footprints.cc PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON
  COMPILE_OPTIONS -Wno-psabi # Functions that take vectors are all inlined.
  COMPILE_DEFINITIONS "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SVE|HWY_SVE2|HWY_RVV);HWY_BROKEN_EMU128=0")
