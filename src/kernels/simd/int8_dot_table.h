// Builds the Int8DotKernels of the instruction set being compiled.
#pragma once

#include "kernels/simd/depthwise.h"
#include "kernels/simd/gemm.h"
#include "kernels/tables/tables.h"

namespace octavo::kernels {
namespace {

// Passes float products on to the base table, so that the library holds only one copy of that code.
template <const Kernels& kBase>
__attribute__((flatten)) void integer_broadcast_gemm(const BroadcastGemmArgs& args) {
  args.dot == Dot::kFloat ? kBase.broadcast_gemm(args) : broadcast_gemm(args);
}

template <const Kernels& kBase>
constexpr Int8DotKernels make_int8_dot_table() {
  return {integer_broadcast_gemm<kBase>, depthwise};
}

}  // namespace
}  // namespace octavo::kernels
