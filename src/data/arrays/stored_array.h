// Arrays as they lie in files, so that a dataset can take one row at a time.
#pragma once

#include <string>
#include <vector>

#include "data/arrays/bytes.h"
#include "octavo/tensor.h"

namespace octavo {

struct StoredArray {
  std::string name;
  DType dtype = DType::kUInt8;
  Shape shape;
  bool swapped = false;       // The byte order is not this machine's.
  bool column_major = false;  // The first axis varies fastest.
  Blob data;                  // Exactly the elements.

  Tensor whole() const;

  // The part at `index` along the first axis, without that axis.
  Tensor row(int64_t index) const;
};

StoredArray stored_copy(const Tensor& tensor);

enum class ArrayFormat { kNone, kNpy, kNpz, kIdx };

// By the contents, or else by the extension, so that a damaged file gets its format's message.
// Any gzipped file counts as IDX.
ArrayFormat array_format(const std::string& path, ByteSpan bytes);

// Only arrays from an .npz have names. Errors start with the path.
std::vector<StoredArray> open_arrays(const std::string& path, ArrayFormat format);

// The parts of open_arrays().
StoredArray parse_npy(const Blob& file);
StoredArray parse_idx(const Blob& file);

// What comes before the elements of `tensor` in an .npy file.
std::string npy_header(const Tensor& tensor);

}  // namespace octavo
