foreach(folder library json load viewer splatctl examples)
  add_subdirectory(${folder})
endforeach()
