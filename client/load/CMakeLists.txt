splatd_library(load
               SOURCES camera_path.cc clients.cc html_report.cc json_report.cc load_test.cc
                       picture_checker.cc ramp.cc recorder.cc summary.cc text_report.cc
               PUBLIC splatd_client
               PRIVATE splatd_cameras Eigen3::Eigen nlohmann_json::nlohmann_json)
# Nothing that these do is timed.
set_source_files_properties(html_report.cc json_report.cc ramp.cc text_report.cc
                            PROPERTIES COMPILE_OPTIONS -O0)
