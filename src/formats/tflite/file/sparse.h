// Expands a sparse TFLite tensor, given as its index and its stored `values`, to a dense one.
#pragma once

#include "formats/tflite/file/flatbuffer.h"
#include "octavo/tensor.h"

namespace octavo::tflite {

Tensor densify(const FlatBuffer& file, const schema::SparsityParameters& sparsity, DType dtype,
               const Shape& shape, Bytes values);

}  // namespace octavo::tflite
