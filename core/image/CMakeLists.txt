splatd_library(image SOURCES image.cc jpeg.cc normals.cc npy.cc png.cc tiles.cc
               PRIVATE PNG::PNG PkgConfig::libturbojpeg)
splatd_library(photo SOURCES photo.cc PUBLIC splatd_image PRIVATE PkgConfig::libexif)
