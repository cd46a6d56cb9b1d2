find_package(CUDAToolkit REQUIRED)

splatd_library(cuda
  SOURCES bin.cu blend.cu compress.cu deliver.cu hits.cu limits.cu mailbox.cu move.cu project.cu
          request.cu resolve.cu select.cu set_aside.cu sort.cu tiles.cu cuda_device.cc cuda_lane.cc
          driver.cc jpeg_encoder.cc runtime.cc scratch.cc shared_memory.cc uploader.cc virtual_arena.cc
          align.cu backward.cu cuda_workspace.cc
  PUBLIC splatd_render CUDA::cudart_static)
target_compile_options(splatd_cuda PRIVATE
  "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;-lineinfo>"
  "$<$<AND:$<COMPILE_LANGUAGE:CUDA>,$<BOOL:${SPLATD_WERROR}>>:-Werror=all-warnings>")
# Pictures can bear approximate roots and logarithms. What decides residency must match the CPU's.
set_source_files_properties(hits.cu project.cu PROPERTIES COMPILE_OPTIONS --use_fast_math)
set_source_files_properties(compress.cu deliver.cu request.cu select.cu
                            PROPERTIES COMPILE_OPTIONS --fmad=false)
if(SPLATD_VIDEO)
  target_sources(splatd_cuda PRIVATE video.cu)
  # Its bytes must match the CPU's too.
  set_source_files_properties(video.cu PROPERTIES COMPILE_OPTIONS --fmad=false)
endif()
# Kernels have flags of their own, which one unit would lose.
get_target_property(kernels splatd_cuda SOURCES)
list(FILTER kernels INCLUDE REGEX "\\.cu$")
set_source_files_properties(${kernels} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# A full toolkit has nvJPEG; for a minimal one, `./dev` installs it where it can.
set(nvjpeg_homes ${CUDAToolkit_TARGET_DIR} /opt/nvjpeg/targets/${CMAKE_SYSTEM_PROCESSOR}-linux)
find_path(NVJPEG_INCLUDE_DIR nvjpeg.h HINTS ${nvjpeg_homes} PATH_SUFFIXES include)
find_library(NVJPEG_LIBRARY nvjpeg HINTS ${nvjpeg_homes} PATH_SUFFIXES lib64 lib)
if(NVJPEG_INCLUDE_DIR AND NVJPEG_LIBRARY)
  target_compile_definitions(splatd_cuda PRIVATE SPLATD_NVJPEG)
  target_include_directories(splatd_cuda SYSTEM PRIVATE ${NVJPEG_INCLUDE_DIR})
  target_link_libraries(splatd_cuda PRIVATE ${NVJPEG_LIBRARY})
else()
  message(STATUS "Building without nvJPEG: JPEG will be encoded on the CPU")
endif()
