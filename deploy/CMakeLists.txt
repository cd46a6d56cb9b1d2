# `cmake --install`, and the Debian package.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# The programs.
install(TARGETS splatd splatctl)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/configs ${PROJECT_SOURCE_DIR}/docs
        DESTINATION ${CMAKE_INSTALL_DOCDIR})
configure_file(systemd/splatd.service.in splatd.service @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/splatd.service systemd/splatd-nvidia.service
        DESTINATION lib/systemd/system)

# Debian has no nvJPEG for this CUDA, so the one that splatd was linked with goes with it.
if(TARGET splatd_cuda AND NVJPEG_INCLUDE_DIR AND NVJPEG_LIBRARY)
  file(REAL_PATH ${NVJPEG_LIBRARY} nvjpeg)
  string(REGEX MATCH "libnvjpeg\\.so\\.[0-9]+" soname ${nvjpeg})
  install(FILES ${nvjpeg} DESTINATION lib/splatd RENAME ${soname})
  set_target_properties(splatd PROPERTIES INSTALL_RPATH "$ORIGIN/../lib/splatd")
  set(installed_nvjpeg lib/splatd/${soname})
endif()

if(SPLATD_HAS_CUDA)
  find_package(CUDAToolkit REQUIRED QUIET)
endif()
include(copyright.cmake)
splatd_write_copyright(${CMAKE_CURRENT_BINARY_DIR}/copyright "${installed_nvjpeg}")
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/copyright DESTINATION ${CMAKE_INSTALL_DOCDIR})

# The client library, and the protocol for other languages.
set(include_dir ${CMAKE_INSTALL_INCLUDEDIR}/splatd)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/splatd)
foreach(name base client image proto)
  set_target_properties(splatd_${name} PROPERTIES EXPORT_NAME ${name})
  install(TARGETS splatd_${name} EXPORT splatd INCLUDES DESTINATION ${include_dir})
endforeach()
target_compile_features(splatd_base INTERFACE $<INSTALL_INTERFACE:cxx_std_20>)
foreach(header client/library/assembly.h client/library/client.h client/library/client_options.h
               client/library/video_decoder.h
               client/library/watch_session.h core/image/image.h core/image/jpeg.h core/image/png.h
               core/math/camera.h core/math/display.h core/math/vec.h core/render/view.h core/status.h
               core/view/objects.h core/view/view.h proto/convert.h)
  cmake_path(GET header PARENT_PATH folder)
  install(FILES ${PROJECT_SOURCE_DIR}/${header} DESTINATION ${include_dir}/${folder})
endforeach()
install(DIRECTORY ${PROJECT_SOURCE_DIR}/proto/splatd ${PROJECT_BINARY_DIR}/proto/generated/splatd
        DESTINATION ${include_dir} FILES_MATCHING PATTERN *.proto PATTERN *.h)
install(EXPORT splatd NAMESPACE splatd:: FILE splatdTargets.cmake DESTINATION ${package_dir})
write_basic_package_version_file(splatdConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES splatdConfig.cmake ${CMAKE_CURRENT_BINARY_DIR}/splatdConfigVersion.cmake
        DESTINATION ${package_dir})

# Only the package has a config in /etc, because `cmake --install` would overwrite the user's.
if(NOT CMAKE_INSTALL_PREFIX STREQUAL /usr)
  return()
endif()
install(FILES ${PROJECT_SOURCE_DIR}/configs/one-gpu.txtpb DESTINATION /etc/splatd
        RENAME splatd.txtpb COMPONENT etc EXCLUDE_FROM_ALL)
set(CPACK_GENERATOR DEB)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_COMPONENTS_GROUPING ALL_COMPONENTS_IN_ONE)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/dist)
set(CPACK_PACKAGE_CONTACT "The splatd authors")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION graphics)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "The daemon, splatctl and the C++ client library.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "adduser, ca-certificates, procps")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libgrpc++-dev, libprotobuf-dev, libopenh264-dev, libpng-dev, libturbojpeg0-dev")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_SOURCE_DIR}/debian/conffiles
    ${CMAKE_CURRENT_SOURCE_DIR}/debian/postinst ${CMAKE_CURRENT_SOURCE_DIR}/debian/prerm)
include(CPack)
