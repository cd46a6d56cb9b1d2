# Libraries, none of them vendored. `./dev` installs them, from apt or from conda-forge.

find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(PNG REQUIRED)
# Only Protobuf's own package knows that it needs Abseil, and Debian's Protobuf has none.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf MODULE REQUIRED)
endif()
# Headers only, of which conda-forge has no CMake package.
find_path(BOOST_INCLUDE_DIR boost/beast.hpp REQUIRED)
add_library(Boost::headers INTERFACE IMPORTED)
target_include_directories(Boost::headers INTERFACE ${BOOST_INCLUDE_DIR})
foreach(package absl gRPC TBB hwy CLI11 spdlog prometheus-cpp nlohmann_json Eigen3)
  find_package(${package} CONFIG REQUIRED)
endforeach()

find_package(PkgConfig REQUIRED)
foreach(package libcurl libexif libturbojpeg libwebp libzip libxxhash libzstd pugixml)
  pkg_check_modules(${package} REQUIRED IMPORTED_TARGET ${package})
endforeach()

if(SPLATD_VIDEO)
  pkg_check_modules(openh264 REQUIRED IMPORTED_TARGET openh264)
endif()

if(SPLATD_TESTS)
  find_package(GTest CONFIG REQUIRED)
endif()
