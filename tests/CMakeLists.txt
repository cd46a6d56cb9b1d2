foreach(folder support core/cli core/math core/image core/store core/remote core/formats
               core/hierarchy core/home core/residency core/cpu core/video core/render core/fit
               client server end_to_end fuzz bench tooling)
  add_subdirectory(${folder})
endforeach()
if(SPLATD_HAS_CUDA)
  add_subdirectory(cuda)
endif()
