// The .npy format: a magic string, a version, a Python dictionary as text, then the elements.
#include <bit>

#include "base/dtype.h"
#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "data/arrays/stored_array.h"
#include "data/files/text_file.h"

namespace octavo {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr char kNativeOrder = std::endian::native == std::endian::little ? '<' : '>';

// Returns NumPy's code for the type, such as "f4".
std::string type_code(DType dtype) {
  const char kind = dtype == DType::kBool      ? 'b'
                    : is_float(dtype)          ? 'f'
                    : is_signed_integer(dtype) ? 'i'
                                               : 'u';
  return kind + std::to_string(size_of(dtype));
}

// Returns the rest of the header, starting at the value of `key`.
std::string_view value_of(std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  if (colon == header.npos) fail("the header is damaged: it has no '{}'", key);
  return trim(header.substr(colon + 1));
}

void read_type(std::string_view value, StoredArray& array) {
  if (value.size() < 4 || value.starts_with('[')) {
    unsupported("structured arrays are not supported; save each field as a plain array");
  }
  std::string_view code = value.substr(1, value.find(value[0], 1) - 1);
  array.swapped = code.starts_with(kNativeOrder == '<' ? '>' : '<');
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
  for (int i = 0; i <= static_cast<int>(DType::kBool); ++i) {
    array.dtype = static_cast<DType>(i);
    if (array.dtype != DType::kBFloat16 && code == type_code(array.dtype)) return;
  }
  if (code.starts_with('O')) {
    unsupported(
        "it holds pickled Python objects; save plain arrays, and samples of different shapes as a "
        "folder of .npz files");
  }
  unsupported("its type '{}' is not supported; save integers, floats or booleans", excerpt(code));
}

Shape read_shape(std::string_view value) {
  const size_t close = value.find(')');
  if (!value.starts_with('(') || close == value.npos) fail("the header's shape is damaged");
  Shape shape;
  for (std::string_view word : split_words(value.substr(1, close - 1))) {
    if (word.ends_with('L')) word.remove_suffix(1);  // Python 2's long integers.
    shape.push_back(parse_whole_number(word).value_or(-1));
    if (shape.back() < 0) fail("the header's shape is damaged");
  }
  limits::kAxes.check(shape.size(), "the array");
  return shape;
}

}  // namespace

StoredArray parse_npy(const Blob& file) {
  if (!as_text(file.bytes).starts_with(kMagic)) {
    fail("this is not an .npy array; write one with numpy.save");
  }
  const uint64_t version = little_endian(file.bytes, 6, 1);
  if (version < 1 || version > 3) unsupported(".npy version {} is not supported", version);
  const int length_size = version == 1 ? 2 : 4;
  const std::string_view header =
      as_text(slice(file.bytes, 8 + length_size, little_endian(file.bytes, 8, length_size)));
  // Only structured arrays need more than version 1 has room for.
  if (header.size() > 0xffff) unsupported("the header is too long for a plain array");
  StoredArray array;
  read_type(value_of(header, "descr"), array);
  const std::string_view order = value_of(header, "fortran_order");
  array.column_major = order.starts_with("True");
  if (!array.column_major && !order.starts_with("False")) fail("the header's order is damaged");
  array.shape = read_shape(value_of(header, "shape"));
  array.data =
      file.part(8 + length_size + header.size(), element_count(array.shape) * size_of(array.dtype));
  return array;
}

std::string npy_header(const Tensor& tensor) {
  std::vector<std::string> extents;
  for (const int64_t extent : tensor.shape()) extents.push_back(std::to_string(extent));
  std::string text =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                  size_of(tensor.dtype()) == 1 ? '|' : kNativeOrder, type_code(tensor.dtype()),
                  join(extents, ", "), tensor.rank() == 1 ? "," : "");
  // The elements start at a multiple of 64 bytes.
  constexpr int64_t kPreambleSize = 10;
  const int64_t length = round_up(kPreambleSize + std::ssize(text) + 1, 64) - kPreambleSize;
  if (length > 0xffff) unsupported("an array of {} axes cannot be saved", tensor.rank());
  text.resize(length - 1, ' ');
  return std::string(kMagic) + '\1' + '\0' + static_cast<char>(length) +
         static_cast<char>(length >> 8) + text + '\n';
}

}  // namespace octavo
