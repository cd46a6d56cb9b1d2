splatd_library(import_examples SOURCES examples.cc writers.cc
               PUBLIC splatd_cameras splatd_importers splatd_test_support
               PRIVATE PkgConfig::libwebp PkgConfig::libzip PkgConfig::libzstd ZLIB::ZLIB)
target_compile_options(splatd_import_examples PRIVATE -O0)
