# Libraries, all from the system. `./dev` installs them on Debian 12.

find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(Protobuf REQUIRED) # Module mode: Debian ships no config package.
find_package(Boost 1.74 REQUIRED)
foreach(package absl gRPC TBB hwy CLI11 spdlog prometheus-cpp civetweb nlohmann_json Eigen3)
  find_package(${package} CONFIG REQUIRED)
endforeach()

find_package(PkgConfig REQUIRED)
foreach(package spng libturbojpeg libwebp libzip libxxhash libzstd)
  pkg_check_modules(${package} REQUIRED IMPORTED_TARGET ${package})
endforeach()

if(SPLATD_TESTS)
  find_package(GTest CONFIG REQUIRED)
endif()
