// The EXIF orientation tag. libexif 0.6.24 cannot replace this: it misses a directory that lies
// more than 64 KiB into the block, and a TIFF file's directory often follows its pixels.
#include "base/error.h"
#include "base/strided_copy.h"
#include "data/images/codecs/codecs.h"

namespace octavo {
namespace {

constexpr uint64_t kUpright = 1;

uint64_t orientation_in(ByteSpan exif) {
  constexpr uint64_t kOrientationTag = 0x112;
  constexpr uint64_t kEntrySize = 12;
  const auto read = as_text(exif).starts_with("MM") ? big_endian : little_endian;
  constexpr uint64_t kLongType = 4;  // The standard says a short, but some cameras write this.
  try {
    if (read(exif, 2, 2) != 42) return kUpright;
    const uint64_t directory = read(exif, 4, 4);
    const uint64_t count = read(exif, directory, 2);
    for (uint64_t i = 0; i < count; ++i) {
      const uint64_t entry = directory + 2 + i * kEntrySize;
      if (read(exif, entry, 2) != kOrientationTag) continue;
      return read(exif, entry + 8, read(exif, entry + 2, 2) == kLongType ? 4 : 2);
    }
  } catch (const Error&) {
    return kUpright;  // Viewers show such a picture as it is stored.
  }
  return kUpright;
}

}  // namespace

Tensor turn_upright(const Tensor& image, ByteSpan exif) {
  const uint64_t orientation = exif.empty() ? kUpright : orientation_in(exif);
  if (orientation <= kUpright || orientation > 8) return image;
  Shape shape = image.shape();
  Ints strides = strides_of(shape);
  if (orientation >= 5) {
    std::swap(shape[0], shape[1]);
    std::swap(strides[0], strides[1]);
  }
  int64_t offset = 0;
  const auto mirror = [&](int axis) {
    offset += (shape[axis] - 1) * strides[axis];
    strides[axis] = -strides[axis];
  };
  // Orientations 1 to 4 mirror nothing, the columns, both and the rows; so do 5 to 8, transposed.
  const uint64_t mirroring = (orientation - 1) % 4;
  if (mirroring == 1 || mirroring == 2) mirror(1);
  if (mirroring >= 2) mirror(0);
  return gather_strided(image, shape, strides, offset);
}

}  // namespace octavo
