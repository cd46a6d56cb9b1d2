splatd_test(image SOURCES image_test.cc LIBRARIES splatd_image)
