splatd_library(synth SOURCES landscape.cc light.cc object.cc surface.cc synth.cc town.cc
               PRIVATE TBB::tbb)
