foreach(folder library json load splatctl examples)
  add_subdirectory(${folder})
endforeach()
