// BMP. stb_image 2.27 cannot replace this: it refuses run-length coding and OS/2's 16-byte header.
#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>

#include "base/error.h"
#include "data/images/codecs/codecs.h"

namespace octavo {
namespace {

enum Compression : uint8_t { kNone = 0, kRle8 = 1, kRle4 = 2, kBitFields = 3, kAlphaBitFields = 6 };

struct Bitmap {
  int64_t width = 0;
  int64_t height = 0;
  bool top_down = false;
  int bits = 0;
  uint64_t compression = kNone;
  std::array<uint64_t, 3> masks = {0xff0000, 0xff00, 0xff};
  ByteSpan palette;  // Entries are blue, green, red.
  size_t palette_stride = 4;
  ByteSpan data;

  // Rows are padded to four bytes.
  int64_t row_size() const { return (width * bits + 31) / 32 * 4; }
  int64_t used_row_size() const { return (width * bits + 7) / 8; }
  int64_t flip(int64_t y) const { return top_down ? y : height - 1 - y; }
  ByteSpan row(int64_t y) const { return slice(data, flip(y) * row_size(), used_row_size()); }
};

Bitmap read_header(ByteSpan bytes) {
  constexpr uint64_t kFileHeaderSize = 14;
  constexpr uint64_t kOs2HeaderSize = 12;
  const uint64_t header_size = little_endian(bytes, kFileHeaderSize, 4);
  if (header_size != kOs2HeaderSize && header_size < 16) fail("the BMP's header is damaged");
  Bitmap bitmap;
  if (header_size == kOs2HeaderSize) {
    bitmap.width = static_cast<int64_t>(little_endian(bytes, 18, 2));
    bitmap.height = static_cast<int64_t>(little_endian(bytes, 20, 2));
    bitmap.bits = static_cast<int>(little_endian(bytes, 24, 2));
    bitmap.palette_stride = 3;
  } else {
    const int64_t height = static_cast<int32_t>(little_endian(bytes, 22, 4));
    bitmap.width = static_cast<int32_t>(little_endian(bytes, 18, 4));
    bitmap.height = std::abs(height);
    bitmap.top_down = height < 0;
    bitmap.bits = static_cast<int>(little_endian(bytes, 28, 2));
    // OS/2 2.x may cut its header short after this.
    if (header_size >= 20) bitmap.compression = little_endian(bytes, 30, 4);
  }
  // Below 16 bits, the value of kBitFields is OS/2's code for Huffman compression.
  const bool can_have_fields = bitmap.bits >= 16;
  if (can_have_fields &&
      (bitmap.compression == kBitFields || bitmap.compression == kAlphaBitFields)) {
    for (size_t c = 0; c < 3; ++c) bitmap.masks[c] = little_endian(bytes, 54 + 4 * c, 4);
    bitmap.compression = kNone;
  } else if (bitmap.bits == 16) {
    bitmap.masks = {0x7c00, 0x3e0, 0x1f};
  }
  const uint64_t data_offset = little_endian(bytes, 10, 4);
  const uint64_t palette_offset = kFileHeaderSize + header_size;
  if (data_offset < palette_offset) fail("the BMP is damaged: its pixels start inside its header");
  bitmap.palette = slice(bytes, palette_offset, data_offset - palette_offset);
  bitmap.data = bytes.subspan(data_offset);
  return bitmap;
}

// The x-th field of `bits` bits, counting from the high end of each byte.
uint8_t packed_field(ByteSpan bytes, int64_t x, int bits) {
  const int shift = 8 - bits - static_cast<int>(x * bits % 8);
  return static_cast<uint8_t>(bytes[x * bits / 8] >> shift) & ((1 << bits) - 1);
}

void expand_runs(const Bitmap& bitmap, std::span<uint8_t> indices) {
  enum Escape : uint8_t { kEndOfLine, kEndOfBitmap, kMove };
  int64_t x = 0;
  int64_t y = 0;
  uint64_t offset = 0;
  const auto take = [&](uint64_t length) {
    offset += length;
    return slice(bitmap.data, offset - length, length);
  };
  const auto next = [&] { return static_cast<int64_t>(take(1)[0]); };
  const auto put = [&](uint8_t index) {
    if (x < bitmap.width) indices[bitmap.flip(y) * bitmap.width + x++] = index;
  };
  while (y < bitmap.height) {
    if (const int64_t count = next(); count > 0) {
      const ByteSpan pattern = take(1);
      const int period = 8 / bitmap.bits;
      for (int64_t i = 0; i < count; ++i) put(packed_field(pattern, i % period, bitmap.bits));
    } else if (const int64_t escape = next(); escape == kEndOfLine) {
      x = 0;
      ++y;
    } else if (escape == kEndOfBitmap) {
      return;
    } else if (escape == kMove) {
      x += next();
      y += next();
    } else {
      const ByteSpan literal = take((escape * bitmap.bits + 15) / 16 * 2);
      for (int64_t i = 0; i < escape; ++i) put(packed_field(literal, i, bitmap.bits));
    }
  }
}

Tensor read_indices(const Bitmap& bitmap) {
  Tensor image = new_image(bitmap.height, bitmap.width, 1);
  if (bitmap.compression != kNone) {
    expand_runs(bitmap, image.values<uint8_t>());
    return image;
  }
  uint8_t* out = image.values<uint8_t>().data();
  for (int64_t y = 0; y < bitmap.height; ++y) {
    const ByteSpan row = bitmap.row(y);
    for (int64_t x = 0; x < bitmap.width; ++x) *out++ = packed_field(row, x, bitmap.bits);
  }
  return image;
}

Tensor look_up_colours(const Bitmap& bitmap, const Tensor& indices) {
  Tensor image = new_image(bitmap.height, bitmap.width, 3);
  std::byte* out = image.bytes();
  for (const uint8_t index : indices.values<uint8_t>()) {
    if (index * bitmap.palette_stride + 3 > bitmap.palette.size()) {
      fail("the BMP is damaged: colour {} is not in its palette", index);
    }
    const ByteSpan colour = bitmap.palette.subspan(index * bitmap.palette_stride, 3);
    out = std::reverse_copy(colour.begin(), colour.end(), out);
  }
  return image;
}

Tensor read_colours(const Bitmap& bitmap) {
  Tensor image = new_image(bitmap.height, bitmap.width, 3);
  uint8_t* out = image.values<uint8_t>().data();
  const int pixel_size = bitmap.bits / 8;
  for (int64_t y = 0; y < bitmap.height; ++y) {
    const ByteSpan row = bitmap.row(y);
    for (int64_t x = 0; x < bitmap.width; ++x) {
      const uint64_t pixel = little_endian(row, x * pixel_size, pixel_size);
      for (const uint64_t mask : bitmap.masks) *out++ = mask == 0 ? 0 : (pixel & mask) * 255 / mask;
    }
  }
  return image;
}

}  // namespace

Tensor decode_bmp(ByteSpan bytes, ImageUse use) {
  const Bitmap bitmap = read_header(bytes);
  const int bits = bitmap.bits;
  const bool known_depth = bits == 24 || (bits <= 32 && std::has_single_bit<unsigned>(bits));
  const bool known_compression = bitmap.compression == kNone ||
                                 (bitmap.compression == kRle8 && bits == 8) ||
                                 (bitmap.compression == kRle4 && bits == 4);
  if (!known_depth || !known_compression) {
    unsupported("a BMP of {} bits and compression {} is not supported; save it as PNG", bits,
                bitmap.compression);
  }
  if (bits > 8) return read_colours(bitmap);
  const Tensor indices = read_indices(bitmap);
  return use == ImageUse::kMask ? indices : look_up_colours(bitmap, indices);
}

}  // namespace octavo
