splatd_library(cameras SOURCES cameras.cc colmap.cc json_cameras.cc json_objects.cc orbit.cc
               PRIVATE splatd_import_io splatd_view)
