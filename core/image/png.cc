#include "core/image/png.h"

#include <spng.h>

#include <memory>

namespace splatd {
namespace {

using PngContext = std::unique_ptr<spng_ctx, decltype(&spng_ctx_free)>;

absl::Status PngStatus(int error) {
  if (error == SPNG_OK) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("bad PNG: ", spng_strerror(error)));
}

int AppendToString(spng_ctx* /*context*/, void* out, void* bytes, size_t size) {
  static_cast<std::string*>(out)->append(static_cast<const char*>(bytes), size);
  return SPNG_OK;
}

}  // namespace

absl::StatusOr<std::string> EncodePng(ImageSpan image) {
  RETURN_IF_ERROR(CheckImageSize(image.width, image.height));
  const PngContext context(spng_ctx_new(SPNG_CTX_ENCODER), spng_ctx_free);
  spng_ctx* png = context.get();
  const uint8_t color_type = image.channels == 1   ? SPNG_COLOR_TYPE_GRAYSCALE
                             : image.channels == 3 ? SPNG_COLOR_TYPE_TRUECOLOR
                                                   : SPNG_COLOR_TYPE_TRUECOLOR_ALPHA;
  spng_ihdr header = {.width = static_cast<uint32_t>(image.width),
                      .height = static_cast<uint32_t>(image.height),
                      .bit_depth = 8,
                      .color_type = color_type};
  std::string bytes;
  RETURN_IF_ERROR(PngStatus(spng_set_png_stream(png, AppendToString, &bytes)));
  RETURN_IF_ERROR(PngStatus(spng_set_ihdr(png, &header)));
  // One filter and the quickest search: trying every filter on every row costs more than it saves.
  RETURN_IF_ERROR(PngStatus(spng_set_option(png, SPNG_FILTER_CHOICE, SPNG_FILTER_CHOICE_UP)));
  RETURN_IF_ERROR(PngStatus(spng_set_option(png, SPNG_IMG_COMPRESSION_LEVEL, 1)));
  RETURN_IF_ERROR(PngStatus(spng_encode_image(png, nullptr, 0, SPNG_FMT_PNG,
                                              SPNG_ENCODE_PROGRESSIVE | SPNG_ENCODE_FINALIZE)));
  for (int y = 0; y < image.height; ++y) {
    const int error = spng_encode_row(png, image.at(0, y), image.row_bytes());
    if (error != SPNG_EOI) RETURN_IF_ERROR(PngStatus(error));
  }
  return bytes;
}

absl::StatusOr<Image> DecodePng(std::string_view bytes, int channels) {
  const PngContext context(spng_ctx_new(0), spng_ctx_free);
  spng_ctx* png = context.get();
  spng_ihdr header;
  RETURN_IF_ERROR(PngStatus(spng_set_png_buffer(png, bytes.data(), bytes.size())));
  RETURN_IF_ERROR(PngStatus(spng_get_ihdr(png, &header)));
  RETURN_IF_ERROR(CheckImageSize(header.width, header.height));
  Image image = Image::Black(header.width, header.height, channels);
  const int format = channels == 1 ? SPNG_FMT_G8 : channels == 3 ? SPNG_FMT_RGB8 : SPNG_FMT_RGBA8;
  RETURN_IF_ERROR(
      PngStatus(spng_decode_image(png, image.pixels.data(), image.pixels.size(), format, 0)));
  return image;
}

}  // namespace splatd
