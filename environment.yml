# The compiler and libraries from conda-forge, for a Linux whose own are too old. `./dev` makes this
# environment in build/conda. Where there is a driver but no toolkit it appends CUDA's packages, so
# `dependencies` must stay last.
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Tools. Every CUDA from 12.0 on accepts GCC 12, and programs linked against glibc 2.28 run on
  # Debian 10, Ubuntu 20.04, RHEL 8 and all that came after.
  - gcc=12
  - gxx=12
  - binutils
  - sysroot_linux-64=2.28
  - cmake>=3.25
  - ninja
  - ccache
  - mold
  - pkg-config
  # Libraries. gRPC fixes the versions of Protobuf and Abseil, whose interfaces often change.
  - libgrpc=1.83
  - libprotobuf
  - libabseil
  - libhwy
  - tbb-devel
  - eigen
  - libboost-headers
  - cli11
  - spdlog
  - prometheus-cpp
  - nlohmann_json
  - openssl
  - libjpeg-turbo
  - libpng
  - libexif
  - libwebp
  - zlib
  - zstd
  - libzip
  - xxhash
  - openh264
  - libcurl
  - pugixml
  # Tests.
  - gtest
  - gmock
  - curl
  - ffmpeg
  - git
  - minio-server
  - nginx
  - python>=3.11
  - av
  - grpcio
  - numpy
  - pillow
  - protobuf
  - pip
  - hatchling
  - websocket-client
