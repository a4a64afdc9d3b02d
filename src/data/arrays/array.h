// Whole arrays: reading .npy and numbers as text, and writing .npy and .npz.
// Errors start with the path.
#pragma once

#include <string>
#include <vector>

#include "octavo/tensor.h"

namespace octavo {

struct NamedArray {
  std::string name;
  Tensor tensor;
};

// Reads C or Fortran order, in either byte order. The result shares the file's mapping if it can.
Tensor read_npy(const std::string& path);

// Reads numbers separated by spaces, commas or semicolons, as [lines, columns], or as a vector if
// the lines differ in length. It skips lines that start with '#', and leading lines without
// numbers. A number may be in double quotes. The type is int64 if all are written as integers that
// fit it, and else float64.
Tensor read_text_array(const std::string& path);

// Both write atomically, and give the same bytes for the same arrays. bfloat16, which NumPy lacks,
// is written as float32.
void write_npy(const std::string& path, const Tensor& tensor);
void write_npz(const std::string& path, const std::vector<NamedArray>& arrays);

}  // namespace octavo
