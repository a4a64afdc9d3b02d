#include "data/images/image.h"

#include "base/error.h"
#include "base/files/file.h"
#include "base/strided_copy.h"
#include "data/files/paths.h"
#include "data/images/codecs/codecs.h"

namespace octavo {
namespace {

using Decoder = Tensor (*)(ByteSpan, ImageUse);

// Recognises the format by the first bytes of the file. Returns null for an unknown format.
Decoder decoder_for(ByteSpan bytes) {
  const std::string_view text = as_text(bytes);
  if (text.starts_with("\xff\xd8\xff")) return decode_jpeg;
  if (text.starts_with("\x89PNG")) return decode_png;
  if (text.size() < 8) return nullptr;
  if (text.starts_with("RIFF") && text.substr(8, 4) == "WEBP") return decode_webp;
  using std::operator""sv;
  for (const std::string_view mark : {"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv}) {
    if (text.starts_with(mark)) return decode_tiff;
  }
  // Two letters could start any file, so the next field has to be plausible too.
  if (text.starts_with("BM") && text.size() >= 18 && little_endian(bytes, 14, 4) < 0x100) {
    return decode_bmp;
  }
  const auto is_one_of = [](char c, std::string_view set) { return set.find(c) != set.npos; };
  if (text[0] == 'P' && is_one_of(text[1], "2356") && is_one_of(text[2], " \t\r\n\v\f#")) {
    return decode_pnm;
  }
  return nullptr;
}

Tensor as_mask(const Tensor& image) {
  const Shape& shape = image.shape();
  const auto channel = [&](int64_t c) {
    return gather_strided(image, {shape[0], shape[1]}, {shape[1] * shape[2], shape[2]}, c);
  };
  Tensor mask = channel(0);
  for (int64_t c = 1; c < shape[2]; ++c) {
    if (!identical(mask, channel(c))) {
      fail("this mask is in colour; save class numbers as a grey or palette PNG");
    }
  }
  return mask;
}

}  // namespace

bool is_image(ByteSpan bytes) { return decoder_for(bytes) != nullptr; }

bool has_image_extension(std::string_view path) {
  return has_extension(path, {"jpg", "jpeg", "jpe", "jfif", "png", "bmp", "ppm", "pgm", "pnm",
                              "webp", "tif", "tiff"});
}

Tensor decode_image(ByteSpan bytes, ImageUse use) {
  if (bytes.empty()) fail("the file is empty; an image was expected");
  const Decoder decode = decoder_for(bytes);
  if (decode == nullptr)
    fail("this is not a JPEG, PNG, BMP, PPM, WebP or TIFF image; convert it to one of those");
  const Tensor image = decode(bytes, use);
  return use == ImageUse::kMask ? as_mask(image) : image;
}

Tensor read_image(const std::string& path, ImageUse use) {
  const MappedFile file(path);
  return at_place(path, [&] { return decode_image(file.bytes(), use); });
}

}  // namespace octavo
