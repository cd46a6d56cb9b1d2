splatd_library(fit SOURCES estimate.cc fit.cc gradient.cc locate.cc starts.cc
               PUBLIC splatd_photo splatd_render PRIVATE Eigen3::Eigen)
