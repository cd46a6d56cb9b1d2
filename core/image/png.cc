// libpng reports an error by a longjmp, which runs no destructor. So each setjmp below is in a
// function that owns nothing, and whose caller owns all.

#include "core/image/png.h"

#include <absl/cleanup/cleanup.h>
#include <png.h>

#include <cstring>

namespace splatd {
namespace {

[[noreturn]] void KeepError(png_struct* png, const char* message) {
  *static_cast<std::string*>(png_get_error_ptr(png)) = message;
  png_longjmp(png, 1);
}

void IgnoreWarning(png_struct* /*png*/, const char* /*message*/) {}

void AppendToString(png_struct* png, png_byte* bytes, size_t size) {
  static_cast<std::string*>(png_get_io_ptr(png))->append(reinterpret_cast<char*>(bytes), size);
}

void TakeFromStringView(png_struct* png, png_byte* out, size_t size) {
  auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(png));
  if (size > rest.size()) png_error(png, "it is cut short");
  std::memcpy(out, rest.data(), size);
  rest.remove_prefix(size);
}

bool WriteImage(png_struct* png, png_info* header, ImageSpan image) {
  if (setjmp(png_jmpbuf(png))) return false;
  const int color_type = image.channels == 1   ? PNG_COLOR_TYPE_GRAY
                         : image.channels == 3 ? PNG_COLOR_TYPE_RGB
                                               : PNG_COLOR_TYPE_RGB_ALPHA;
  png_set_IHDR(png, header, image.width, image.height, /*bit_depth=*/8, color_type,
               PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
  // One filter and the quickest search: trying every filter on every row costs more than it saves.
  png_set_filter(png, PNG_FILTER_TYPE_DEFAULT, PNG_FILTER_UP);
  png_set_compression_level(png, 1);
  png_write_info(png, header);
  for (int y = 0; y < image.height; ++y) png_write_row(png, image.at(0, y));
  png_write_end(png, nullptr);
  return true;
}

bool ReadHeader(png_struct* png, png_info* header) {
  if (setjmp(png_jmpbuf(png))) return false;
  png_read_info(png, header);
  return true;
}

// Values stay as they are stored, whatever gamma the file states.
bool ReadPixels(png_struct* png, png_info* header, Image& image) {
  if (setjmp(png_jmpbuf(png))) return false;
  png_set_expand(png);
  png_set_strip_16(png);
  if (image.channels == 4) {
    png_set_add_alpha(png, 0xff, PNG_FILLER_AFTER);
  } else {
    png_set_strip_alpha(png);
  }
  if (image.channels > 1) png_set_gray_to_rgb(png);
  const int passes = png_set_interlace_handling(png);
  png_read_update_info(png, header);
  if (png_get_rowbytes(png, header) != image.span().row_bytes()) png_error(png, "it is not grey");
  for (int pass = 0; pass < passes; ++pass) {
    for (int y = 0; y < image.height; ++y) png_read_row(png, image.at(0, y), nullptr);
  }
  return true;
}

class PngReader {
 public:
  explicit PngReader(std::string_view bytes) : rest_(bytes) {}
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }

  absl::StatusOr<ImageHeader> Header() {
    if (info_ == nullptr) return absl::ResourceExhaustedError("libpng could not start");
    png_set_read_fn(png_, &rest_, TakeFromStringView);
    if (!ReadHeader(png_, info_)) return absl::InvalidArgumentError("bad PNG: " + error_);
    const uint32_t width = png_get_image_width(png_, info_);
    const uint32_t height = png_get_image_height(png_, info_);
    RETURN_IF_ERROR(CheckImageSize(width, height));
    ImageHeader header = {static_cast<int>(width), static_cast<int>(height)};
    png_byte* exif = nullptr;
    if (uint32_t size = 0; png_get_eXIf_1(png_, info_, &size, &exif) != 0) {
      header.exif.assign(exif, exif + size);
    }
    return header;
  }

  // Fills an image of the size that Header gave.
  absl::StatusOr<Image> Pixels(Image image) {
    if (!ReadPixels(png_, info_, image)) return absl::InvalidArgumentError("bad PNG: " + error_);
    return image;
  }

 private:
  std::string_view rest_;
  std::string error_;
  png_struct* png_ =
      png_create_read_struct(PNG_LIBPNG_VER_STRING, &error_, KeepError, IgnoreWarning);
  png_info* info_ = png_create_info_struct(png_);
};

}  // namespace

absl::StatusOr<std::string> EncodePng(ImageSpan image) {
  RETURN_IF_ERROR(CheckImageSize(image.width, image.height));
  std::string bytes, error;
  png_struct* png =
      png_create_write_struct(PNG_LIBPNG_VER_STRING, &error, KeepError, IgnoreWarning);
  png_info* header = png_create_info_struct(png);
  const absl::Cleanup destroy = [&] { png_destroy_write_struct(&png, &header); };
  if (header == nullptr) return absl::ResourceExhaustedError("libpng could not start");
  png_set_write_fn(png, &bytes, AppendToString, [](png_struct* /*png*/) {});
  if (!WriteImage(png, header, image)) return absl::InvalidArgumentError("bad PNG: " + error);
  return bytes;
}

absl::StatusOr<ImageHeader> ReadPngHeader(std::string_view bytes) {
  return PngReader(bytes).Header();
}

absl::StatusOr<Image> DecodePng(std::string_view bytes, int channels) {
  PngReader reader(bytes);
  ASSIGN_OR_RETURN(const ImageHeader header, reader.Header());
  return reader.Pixels(Image::Black(header.width, header.height, channels));
}

}  // namespace splatd
