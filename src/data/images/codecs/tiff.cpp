// TIFF, through libtiff. Of a file with several pages, the first is read.
#include <tiffio.h>

#include <algorithm>
#include <array>
#include <cstdarg>
#include <cstdio>
#include <memory>

#include "base/error.h"
#include "data/images/codecs/codecs.h"

namespace octavo {
namespace {

class TiffReader {
 public:
  explicit TiffReader(ByteSpan bytes) : bytes_(bytes) {
    const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(
        TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), keep_message, &error_);
    TIFFOpenOptionsSetWarningHandlerExtR(options.get(), keep_message, nullptr);
    tiff_.reset(TIFFClientOpenExt(
        "", "rm", this, read, [](thandle_t, void*, tmsize_t) { return tmsize_t{-1}; }, seek,
        [](thandle_t) { return 0; },
        [](thandle_t self) { return toff_t{static_cast<TiffReader*>(self)->bytes_.size()}; },
        nullptr, nullptr, options.get()));
    expect(tiff_ != nullptr);
    width_ = field<uint32_t>(TIFFTAG_IMAGEWIDTH);
    height_ = field<uint32_t>(TIFFTAG_IMAGELENGTH);
    check_image_size(height_, width_);
    if (TIFFIsTiled(tiff_.get()) != 0)
      check_image_size(field<uint32_t>(TIFFTAG_TILELENGTH), field<uint32_t>(TIFFTAG_TILEWIDTH));
    if (field<uint16_t>(TIFFTAG_SAMPLEFORMAT) == SAMPLEFORMAT_IEEEFP || bits() > 16)
      unsupported("this TIFF has floats or 32-bit values, which are no pixels; save it as an .npy");
  }

  TiffReader(const TiffReader&) = delete;
  TiffReader& operator=(const TiffReader&) = delete;

  bool has_one_channel() const { return field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL) == 1; }

  Tensor picture() {
    // Change these tags so that libtiff neither multiplies by the alpha nor rotates the image.
    uint16_t extras = 0;
    const uint16_t* kinds = nullptr;
    if (TIFFGetField(tiff_.get(), TIFFTAG_EXTRASAMPLES, &extras, &kinds) != 0 && extras == 1) {
      const uint16_t associated = EXTRASAMPLE_ASSOCALPHA;
      TIFFSetField(tiff_.get(), TIFFTAG_EXTRASAMPLES, 1, &associated);
    }
    TIFFSetField(tiff_.get(), TIFFTAG_ORIENTATION, ORIENTATION_TOPLEFT);
    const bool is_grey = field<uint16_t>(TIFFTAG_PHOTOMETRIC) <= PHOTOMETRIC_MINISBLACK;
    const int channels = is_grey ? 1 : 3;
    Tensor image = new_image(height_, width_, channels);
    std::vector<uint32_t> rgba(size_t{width_} * height_);
    expect(TIFFReadRGBAImageOriented(tiff_.get(), width_, height_, rgba.data(), ORIENTATION_TOPLEFT,
                                     /*stop_on_error=*/1) != 0);
    uint8_t* out = image.values<uint8_t>().data();
    for (const uint32_t pixel : rgba) {
      for (int c = 0; c < channels; ++c) *out++ = static_cast<uint8_t>(pixel >> (8 * c));
    }
    return turn_upright(image, bytes_);  // An EXIF block is a TIFF file.
  }

  // The stored grey levels or palette indices, turned upright as a picture is.
  Tensor levels() {
    const int depth = bits();
    if (TIFFIsTiled(tiff_.get()) != 0 || depth == 0 || 16 % depth != 0)
      unsupported("this TIFF mask is tiled, or has {} bits; save it as a PNG", depth);
    Tensor mask = new_image(height_, width_, 1, DType::kUInt16);
    std::vector<uint8_t> row(TIFFScanlineSize(tiff_.get()));
    for (uint32_t y = 0; y < height_; ++y) {
      uint16_t* out = &mask.values<uint16_t>()[size_t{y} * width_];
      expect(TIFFReadScanline(tiff_.get(), depth == 16 ? static_cast<void*>(out) : row.data(), y) >
             0);
      for (size_t x = 0; x < width_ && depth < 16; ++x)
        out[x] = row[x * depth / 8] >> (8 - depth - x * depth % 8) & ((1 << depth) - 1);
    }
    return turn_upright(mask, bytes_);
  }

 private:
  static tmsize_t read(thandle_t handle, void* out, tmsize_t size) {
    auto& self = *static_cast<TiffReader*>(handle);
    const ByteSpan rest = self.bytes_.subspan(std::min(self.offset_, self.bytes_.size()));
    const size_t count = std::min<size_t>(size, rest.size());
    std::copy_n(rest.data(), count, static_cast<std::byte*>(out));
    self.offset_ += count;
    return static_cast<tmsize_t>(count);
  }

  static toff_t seek(thandle_t handle, toff_t offset, int origin) {
    auto& self = *static_cast<TiffReader*>(handle);
    const size_t base = origin == SEEK_CUR   ? self.offset_
                        : origin == SEEK_END ? self.bytes_.size()
                                             : 0;
    return self.offset_ = base + offset;
  }

  [[gnu::format(printf, 4, 0)]] static int keep_message(TIFF* /*tiff*/, void* message,
                                                        const char* /*module*/, const char* format,
                                                        va_list arguments) {
    if (auto* text = static_cast<Message*>(message))
      std::vsnprintf(text->data(), text->size(), format, arguments);
    return 1;
  }

  template <class T>
  T field(ttag_t tag) const {
    T value = 0;
    TIFFGetFieldDefaulted(tiff_.get(), tag, &value);
    return value;
  }

  int bits() const { return field<uint16_t>(TIFFTAG_BITSPERSAMPLE); }

  void expect(bool success) const {
    if (!success) fail("the TIFF is truncated or damaged ({})", error_.data());
  }

  using Message = std::array<char, 200>;

  ByteSpan bytes_;
  size_t offset_ = 0;
  Message error_{};
  std::unique_ptr<TIFF, decltype(&TIFFClose)> tiff_{nullptr, TIFFClose};
  uint32_t width_ = 0;
  uint32_t height_ = 0;
};

}  // namespace

Tensor decode_tiff(ByteSpan bytes, ImageUse use) {
  TiffReader reader(bytes);
  return use == ImageUse::kMask && reader.has_one_channel() ? reader.levels() : reader.picture();
}

}  // namespace octavo
