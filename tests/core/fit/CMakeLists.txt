splatd_test(fit SOURCES ../render/fixture.cc gradient_test.cc locate_test.cc photo_test.cc shapes.cc
            LIBRARIES splatd_test_photos splatd_test_scenes)
