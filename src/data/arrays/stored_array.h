// Arrays in .npy, .npz and IDX (MNIST's format) files. Uncompressed elements stay in the mapped
// file, so that a dataset can read one row at a time.
#pragma once

#include <string>
#include <vector>

#include "data/files/bytes.h"
#include "octavo/tensor.h"

namespace octavo {

struct StoredArray {
  std::string name;  // Its key in an .npz, or empty.
  DType dtype = DType::kUInt8;
  Shape shape;
  bool swapped = false;       // The byte order is not this machine's.
  bool column_major = false;  // The first axis varies fastest.
  Blob data;                  // The elements, without the file's header.

  Tensor whole() const;

  // Returns array[index], which lacks the first axis.
  Tensor row(int64_t index) const;
};

// Wraps a tensor, and shares its elements.
StoredArray as_stored_array(const Tensor& tensor);

enum class ArrayFormat { kNone, kNpy, kNpz, kIdx };

// Recognises the format by the contents, or else by the extension, so that a damaged file gets its
// format's message. A gzipped file counts as IDX, unless it is named .npy or .npz.
ArrayFormat array_format(const std::string& path, ByteSpan bytes);

// Returns the arrays of a file, of which only an .npz may have several. Errors start with the path.
std::vector<StoredArray> open_arrays(const std::string& path, ArrayFormat format);

// Parses an .npy file for open_arrays(). Its errors do not name the path.
StoredArray parse_npy(const Blob& file);

// Returns the bytes that precede the elements of `tensor` in an .npy file.
std::string npy_header(const Tensor& tensor);

}  // namespace octavo
