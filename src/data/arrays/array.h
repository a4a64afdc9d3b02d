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

// Any order and byte order. The result shares the file's mapping where it can.
Tensor read_npy(const std::string& path);

// Numbers between spaces, commas or semicolons: [lines, columns], or flat if the lines differ in
// length. int64 if all are written as whole numbers, else float64.
Tensor read_text_array(const std::string& path);

// Both write all or nothing, and the same bytes for the same arrays. bfloat16, which NumPy lacks,
// is written as float32.
void write_npy(const std::string& path, const Tensor& tensor);
void write_npz(const std::string& path, const std::vector<NamedArray>& arrays);

}  // namespace octavo
