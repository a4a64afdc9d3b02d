#include <png.h>

#include <array>
#include <bit>
#include <csetjmp>
#include <cstring>
#include <string>

#include "base/error.h"
#include "base/fatal_error.h"
#include "base/function_ref.h"
#include "data/images/codecs/codecs.h"

namespace octavo {
namespace {

class PngReader {
 public:
  explicit PngReader(ByteSpan bytes)
      : unread_(bytes),
        png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, give_up, ignore)),
        info_(png_create_info_struct(png_)) {}
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;

  Tensor read(ImageUse use) {
    if (info_ == nullptr) out_of_memory();
    guarded([&] {
      png_set_read_fn(png_, this, supply);
      // check_image_size() applies the limits, with a better message than libpng's.
      png_set_user_limits(png_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
      // Compressed text and profiles could unpack to gigabytes. This keeps only transparency.
      png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
      png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_AS_DEFAULT,
                                  reinterpret_cast<png_const_bytep>("eXIf"), 1);
      png_read_info(png_, info_);
    });
    const int64_t height = png_get_image_height(png_, info_);
    const int64_t width = png_get_image_width(png_, info_);
    check_image_size(height, width);
    int passes = 0;
    guarded([&] {
      choose_transforms(use);
      passes = png_set_interlace_handling(png_);
      png_read_update_info(png_, info_);
    });
    Tensor image = new_image(height, width, png_get_channels(png_, info_),
                             png_get_bit_depth(png_, info_) == 16 ? DType::kUInt16 : DType::kUInt8);
    const size_t row_size = png_get_rowbytes(png_, info_);
    OCTAVO_ASSERT(row_size * height == image.byte_size());
    auto* pixels = reinterpret_cast<png_bytep>(image.bytes());
    guarded([&] {
      for (int pass = 0; pass < passes; ++pass) {
        for (int64_t y = 0; y < height; ++y) png_read_row(png_, pixels + y * row_size, nullptr);
      }
      png_read_end(png_, info_);
    });
    return turn_upright(image, exif());
  }

 private:
  ByteSpan exif() const {
    png_uint_32 size = 0;
    png_bytep data = nullptr;
    png_get_eXIf_1(png_, info_, &size, &data);
    return std::as_bytes(std::span(data, size));
  }

  // Gamma and background chunks are not applied: the loaders that models are trained with
  // ignore them too.
  void choose_transforms(ImageUse use) {
    png_set_strip_alpha(png_);
    if (use == ImageUse::kMask) {
      png_set_packing(png_);
      if (std::endian::native == std::endian::little) png_set_swap(png_);
    } else {
      png_set_expand(png_);
      png_set_strip_16(png_);
    }
  }

  // libpng leaves by longjmp, so `calls` may own nothing that has a destructor.
  void guarded(FunctionRef<void()> calls) {
    if (setjmp(png_jmpbuf(png_)) != 0) {
      const std::string_view message = message_.data();
      if (message.ends_with(" memory")) out_of_memory();  // libpng has no codes.
      fail("the PNG is truncated or damaged ({})", message);
    }
    calls();
  }

  static void supply(png_structp png, png_bytep out, size_t size) {
    ByteSpan& unread = static_cast<PngReader*>(png_get_io_ptr(png))->unread_;
    if (size > unread.size()) png_error(png, "it ends early");
    std::memcpy(out, unread.data(), size);
    unread = unread.subspan(size);
  }

  static void give_up(png_structp png, png_const_charp message) {
    auto& kept = static_cast<PngReader*>(png_get_error_ptr(png))->message_;
    std::strncpy(kept.data(), message, kept.size() - 1);  // Nothing may throw through C.
    png_longjmp(png, 1);
  }

  static void ignore(png_structp /*png*/, png_const_charp /*message*/) {}

  ByteSpan unread_;
  std::array<char, 200> message_{};
  png_structp png_;
  png_infop info_;
};

}  // namespace

Tensor decode_png(ByteSpan bytes, ImageUse use) { return PngReader(bytes).read(use); }

std::string encode_png(const Tensor& image) {
  OCTAVO_ASSERT(image.dtype() == DType::kUInt8 && image.rank() == 3 && image.shape()[2] == 3);
  png_image header{.version = PNG_IMAGE_VERSION,
                   .width = static_cast<png_uint_32>(image.shape()[1]),
                   .height = static_cast<png_uint_32>(image.shape()[0]),
                   .format = PNG_FORMAT_RGB,
                   .flags = PNG_IMAGE_FLAG_FAST};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(header);
  std::string file(size, '\0');
  if (png_image_write_to_memory(&header, file.data(), &size, 0, image.bytes(), 0, nullptr) == 0) {
    fail("cannot encode the PNG ({})", std::string_view(header.message));
  }
  file.resize(size);
  return file;
}

}  // namespace octavo
