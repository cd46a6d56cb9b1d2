splatd_library(scheduler SOURCES placed_scenes.cc scene_catalog.cc scheduler.cc
               PUBLIC splatd_home splatd_render splatd_store PRIVATE PkgConfig::libxxhash)
