#include "data/arrays/array.h"

#include <algorithm>

#include "base/decode_number.h"
#include "base/dtype.h"
#include "base/error.h"
#include "base/files/file.h"
#include "data/arrays/stored_array.h"
#include "data/arrays/zip.h"
#include "data/files/text_file.h"

namespace octavo {
namespace {

Tensor in_numpy_type(const Tensor& tensor) {
  return tensor.dtype() == DType::kBFloat16 ? cast(tensor, DType::kFloat32) : tensor;
}

ByteSpan elements_of(const Tensor& tensor) { return {tensor.bytes(), tensor.byte_size()}; }

}  // namespace

Tensor read_npy(const std::string& path) { return open_arrays(path, ArrayFormat::kNpy)[0].whole(); }

Tensor read_text_array(const std::string& path) {
  const std::string text = read_text(path);
  std::vector<double> values;
  Ints integers;
  Ints lengths;
  for (const Line& line : nonblank_lines(text)) {
    std::vector<std::string_view> words = split_words(line.text);
    for (std::string_view& word : words) {
      if (word.size() > 2 && word.starts_with('"') && word.ends_with('"'))
        word = word.substr(1, word.size() - 2);
    }
    const bool heading = values.empty() && std::ranges::none_of(words, [](std::string_view word) {
                           return parse_number(word).has_value();
                         });
    if (heading || line.text.starts_with('#')) continue;
    for (const std::string_view word : words) {
      const std::optional<double> value = parse_number(word);
      if (!value) fail("{}: line {}: '{}' is not a number", path, line.number, excerpt(word));
      values.push_back(*value);
      // Integers are read separately, because a double rounds those above 2^53.
      if (const auto integer = decode_signed_number<int64_t>(word)) integers.push_back(*integer);
    }
    lengths.push_back(std::ssize(words));
  }
  if (values.empty()) fail("{}: there are no numbers in this file", path);
  const bool table = std::ranges::count(lengths, lengths[0]) == std::ssize(lengths);
  const Shape shape = table ? Shape{std::ssize(lengths), lengths[0]} : Shape{std::ssize(values)};
  return integers.size() == values.size() ? Tensor::of(shape, integers) : Tensor::of(shape, values);
}

void write_npy(const std::string& path, const Tensor& tensor) {
  const Tensor array = in_numpy_type(tensor);
  AtomicFile file(path);
  file.write(npy_header(array));
  file.write(elements_of(array));
  file.commit();
}

void write_npz(const std::string& path, const std::vector<NamedArray>& arrays) {
  ZipWriter archive(path);
  for (const auto& [name, tensor] : arrays) {
    const Tensor array = in_numpy_type(tensor);
    const std::string header = npy_header(array);
    archive.add(name + ".npy", std::as_bytes(std::span(header)), elements_of(array));
  }
  archive.commit();
}

}  // namespace octavo
