# What every folder may use: includes from the project's root, Status, and the inline maths.
add_library(splatd_base INTERFACE)
target_include_directories(splatd_base INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
target_link_libraries(splatd_base INTERFACE absl::cord absl::status absl::statusor absl::strings
                                            absl::str_format Threads::Threads)
if(NOT SPLATD_VIDEO)
  target_compile_definitions(splatd_base INTERFACE SPLATD_NO_VIDEO)
endif()

foreach(folder cli view video image store remote hierarchy formats home synth residency render cpu
               fit)
  add_subdirectory(${folder})
endforeach()
