foreach(folder library json splatctl examples)
  add_subdirectory(${folder})
endforeach()
