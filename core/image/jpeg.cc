#include "core/image/jpeg.h"

#include <turbojpeg.h>

#include <memory>

namespace splatd {
namespace {

using JpegCodec = std::unique_ptr<void, decltype(&tjDestroy)>;

absl::Status JpegError(const JpegCodec& codec) {
  return absl::InvalidArgumentError(absl::StrCat("bad JPEG: ", tjGetErrorStr2(codec.get())));
}

const unsigned char* DataOf(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

absl::StatusOr<ImageHeader> ReadHeader(const JpegCodec& codec, std::string_view bytes) {
  ImageHeader header;
  int sampling = 0, colorspace = 0;
  if (tjDecompressHeader3(codec.get(), DataOf(bytes), bytes.size(), &header.width, &header.height,
                          &sampling, &colorspace) != 0) {
    return JpegError(codec);
  }
  RETURN_IF_ERROR(CheckImageSize(header.width, header.height));
  return header;
}

}  // namespace

absl::StatusOr<std::string> EncodeJpeg(ImageSpan image, int quality, bool subsample) {
  RETURN_IF_ERROR(CheckImageSize(image.width, image.height));
  const JpegCodec codec(tjInitCompress(), tjDestroy);
  const int format = image.channels == 1 ? TJPF_GRAY : image.channels == 3 ? TJPF_RGB : TJPF_RGBX;
  const int sampling = image.channels == 1 ? TJSAMP_GRAY : subsample ? TJSAMP_420 : TJSAMP_444;
  // Room for the worst case, of which only the start is ever touched.
  unsigned long size = tjBufSize(image.width, image.height, sampling);
  const auto buffer = std::make_unique_for_overwrite<unsigned char[]>(size);
  unsigned char* bytes = buffer.get();
  if (tjCompress2(codec.get(), image.pixels, image.width, static_cast<int>(image.stride),
                  image.height, format, &bytes, &size, sampling, quality,
                  TJFLAG_NOREALLOC | TJFLAG_ACCURATEDCT) != 0) {
    return JpegError(codec);
  }
  return std::string(reinterpret_cast<const char*>(bytes), size);
}

absl::StatusOr<ImageHeader> ReadJpegHeader(std::string_view bytes) {
  return ReadHeader(JpegCodec(tjInitDecompress(), tjDestroy), bytes);
}

absl::StatusOr<Image> DecodeJpeg(std::string_view bytes, int shrink) {
  const JpegCodec codec(tjInitDecompress(), tjDestroy);
  ASSIGN_OR_RETURN(const ImageHeader header, ReadHeader(codec, bytes));
  Image image = Image::Black(DivideUp(header.width, shrink), DivideUp(header.height, shrink), 3);
  if (tjDecompress2(codec.get(), DataOf(bytes), bytes.size(), image.pixels.data(), image.width, 0,
                    image.height, TJPF_RGB, TJFLAG_STOPONWARNING | TJFLAG_LIMITSCANS) != 0) {
    return JpegError(codec);
  }
  return image;
}

}  // namespace splatd
