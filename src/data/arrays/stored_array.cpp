#include "data/arrays/stored_array.h"

#include <algorithm>
#include <bit>
#include <map>
#include <optional>
#include <utility>

#include "base/error.h"
#include "base/limits.h"
#include "base/shape.h"
#include "base/strided_copy.h"
#include "data/arrays/deflate.h"
#include "data/arrays/zip.h"
#include "data/files/paths.h"
#include "data/files/text_file.h"

namespace octavo {
namespace {

// Converts elements that were copied from `array` to native byte order and row-major order.
Tensor to_native_layout(Tensor copy, const StoredArray& array) {
  const size_t element_size = size_of(array.dtype);
  const std::span<std::byte> bytes(copy.bytes(), copy.byte_size());
  if (array.swapped) {
    for (size_t at = 0; at < bytes.size(); at += element_size) {
      std::ranges::reverse(bytes.subspan(at, element_size));
    }
  }
  if (array.dtype == DType::kBool) {
    for (std::byte& byte : bytes) byte = std::min(byte, std::byte{1});
  }
  if (!array.column_major) return copy;
  Ints axes = iota(copy.rank());
  std::ranges::reverse(axes);
  return transposed(copy.reshaped(permuted(copy.shape(), axes)), axes);
}

std::optional<DType> idx_type(ByteSpan bytes) {
  static const std::map<uint64_t, DType> kTypes = {
      {0x08, DType::kUInt8}, {0x09, DType::kInt8},    {0x0b, DType::kInt16},
      {0x0c, DType::kInt32}, {0x0d, DType::kFloat32}, {0x0e, DType::kFloat64}};
  if (bytes.size() < 4 || bytes[3] == std::byte{0}) return std::nullopt;
  const auto found = kTypes.find(big_endian(bytes, 0, 3));
  return found == kTypes.end() ? std::nullopt : std::optional(found->second);
}

bool is_npy(ByteSpan bytes) { return as_text(bytes).starts_with("\x93NUMPY"); }

std::vector<StoredArray> parse_npz(const Blob& file) {
  if (!is_zip(file.bytes)) fail("this is not an .npz file; write one with numpy.savez");
  std::vector<StoredArray> arrays;
  std::map<std::string, size_t> places;
  const std::vector<ZipMember> members = read_zip(file);
  for (const ZipMember& member : members) {
    // Like NumPy, pass over what else was zipped, such as notes, folders and macOS's own files.
    const bool named = member.name.ends_with(".npy") && !member.name.starts_with("__MACOSX/");
    if (!named && !is_npy(member.contents.bytes)) continue;
    const std::string name(named ? without_extension(member.name) : member.name);
    StoredArray array =
        at_place("array '" + excerpt(name) + "'", [&] { return parse_npy(member.contents); });
    array.name = name;
    // A member that was appended replaces an earlier one of its name.
    const size_t place = places.emplace(name, arrays.size()).first->second;
    (place < arrays.size() ? arrays[place] : arrays.emplace_back()) = std::move(array);
  }
  if (arrays.empty() && !members.empty()) fail("this archive holds no arrays; unpack it first");
  return arrays;
}

StoredArray parse_idx(const Blob& file) {
  constexpr uint64_t kMaxHeaderSize = 4 + 4 * 255;
  const bool gzipped = is_gzip(file.bytes);
  const Blob header = gzipped ? gunzip_start(file.bytes, kMaxHeaderSize) : file;
  const std::optional<DType> dtype = idx_type(header.bytes);
  if (!dtype) fail("this is not an IDX file{}", gzipped ? "; decompress it first" : "");
  StoredArray array{.dtype = *dtype,
                    .swapped = size_of(*dtype) > 1 && std::endian::native == std::endian::little};
  const uint64_t rank = big_endian(header.bytes, 3, 1);
  limits::kAxes.check(rank, "the array");
  for (uint64_t axis = 0; axis < rank; ++axis) {
    array.shape.push_back(static_cast<int64_t>(big_endian(header.bytes, 4 + 4 * axis, 4)));
  }
  const uint64_t start = 4 + 4 * rank;
  const uint64_t length = element_count(array.shape) * size_of(*dtype);
  array.data = (gzipped ? gunzip(file.bytes, start + length) : file).part(start, length);
  return array;
}

}  // namespace

Tensor StoredArray::whole() const {
  const bool aligned = reinterpret_cast<uintptr_t>(data.bytes.data()) % size_of(dtype) == 0;
  if (aligned && !swapped && !column_major && dtype != DType::kBool && !data.bytes.empty()) {
    return Tensor::view(dtype, shape, const_cast<std::byte*>(data.bytes.data()), data.owner);
  }
  return to_native_layout(Tensor::from_bytes(dtype, shape, data.bytes), *this);
}

Tensor StoredArray::row(int64_t index) const {
  OCTAVO_ASSERT(!shape.empty() && index >= 0 && index < shape[0]);
  Tensor copy(dtype, Shape(shape.begin() + 1, shape.end()));
  if (column_major) {
    const size_t element_size = size_of(dtype);
    for (int64_t i = 0; i < copy.size(); ++i) {
      std::copy_n(&data.bytes[(i * shape[0] + index) * element_size], element_size,
                  copy.bytes() + i * element_size);
    }
  } else {
    data.copy(index * copy.byte_size(), {copy.bytes(), copy.byte_size()});
  }
  return to_native_layout(copy, *this);
}

StoredArray as_stored_array(const Tensor& tensor) {
  return {.dtype = tensor.dtype(),
          .shape = tensor.shape(),
          .data = {{tensor.bytes(), tensor.byte_size()}, std::make_shared<Tensor>(tensor)}};
}

ArrayFormat array_format(const std::string& path, ByteSpan bytes) {
  if (is_npy(bytes)) return ArrayFormat::kNpy;
  if (is_zip(bytes) || has_extension(path, {"npz"})) return ArrayFormat::kNpz;
  if (has_extension(path, {"npy"})) return ArrayFormat::kNpy;
  return is_gzip(bytes) || idx_type(bytes) ? ArrayFormat::kIdx : ArrayFormat::kNone;
}

std::vector<StoredArray> open_arrays(const std::string& path, ArrayFormat format) {
  const Blob file = map_file(path);
  return at_place(path, [&]() -> std::vector<StoredArray> {
    if (file.bytes.empty()) fail("the file is empty; an array was expected");
    if (format == ArrayFormat::kNpz) return parse_npz(file);
    return {format == ArrayFormat::kNpy ? parse_npy(file) : parse_idx(file)};
  });
}

}  // namespace octavo
