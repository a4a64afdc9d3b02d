// Presents a convolution's input as the rows of a GEMM, without im2col. With channels last, an
// output pixel's window is a few segments of memory at fixed offsets from its first tap (position
// in the window), so one pointer for each pixel is enough. If the convolution has padding, if the
// kernel reads past a segment's end, or if uint8 must be widened to int16, the inputs of a block of
// pixels are first staged: copied to scratch memory in the form that the kernel reads.
#pragma once

#include <cstring>

#include "kernels/gemm/gemm_kernel.h"
#include "runtime/cpu/conv/geometry.h"

namespace octavo {

// A rectangle of output pixels, which is either whole rows or part of one row.
struct PixelBlock {
  int64_t image;
  int64_t plane;  // The index along the output's depth axis.
  int64_t row;
  int64_t column;
  int64_t rows;
  int64_t columns;
  int64_t first_pixel;  // The index of its first pixel in the whole output.
};

class Indirection {
 public:
  // Serves blocks of up to `rows` by `columns` pixels.
  Indirection(const kernels::Kernels& kernels, const ConvGeometry& g,
              const kernels::GemmKernel& gemm, int64_t rows, int64_t columns)
      : kernels_(kernels),
        g_(g),
        widen_(gemm.input_type == kernels::Element::kInt16),
        group_bytes_(g.inputs * bytes_of(gemm.input_type)),
        pixel_bytes_(g.groups * group_bytes_),
        overread_(gemm.segment_input_bytes() - gemm.segment_taps * group_bytes_),
        staged_(is_padded(g.depth) || is_padded(g.height) || is_padded(g.width) || overread_ > 0 ||
                widen_),
        row_stride_((staged_ ? inputs_read(g.width, columns) : g.width.input) * pixel_bytes_),
        plane_stride_((staged_ ? inputs_read(g.height, rows) : g.height.input) * row_stride_) {}

  int64_t staging_bytes() const {
    return staged_ ? g_.depth.kernel * plane_stride_ + overread_ : 0;
  }

  // Returns how far a tap is from its pixel's pointer, in bytes.
  int64_t tap_offset(int64_t tap) const {
    const int64_t depth_stride = staged_ ? plane_stride_ : g_.depth.dilation * plane_stride_;
    return tap / (g_.width.kernel * g_.height.kernel) * depth_stride +
           tap / g_.width.kernel % g_.height.kernel * g_.height.dilation * row_stride_ +
           tap % g_.width.kernel * g_.width.dilation * pixel_bytes_;
  }

  // Copies the block's inputs to `to`, padded with `zero_point`, unless they can be read in place.
  void stage(const std::byte* input, const PixelBlock& block, int32_t zero_point,
             std::byte* to) const {
    if (!staged_) return;
    const int64_t width = inputs_read(g_.width, block.columns);
    const int64_t left = block.column * g_.width.stride - g_.width.pad_begin;
    const int64_t before = std::clamp<int64_t>(-left, 0, width);
    const int64_t inside = std::clamp<int64_t>(g_.width.input - left - before, 0, width - before);
    const int64_t row_interval = g_.height.kernel == 1 ? g_.height.stride : 1;
    for (int64_t tap = 0; tap < g_.depth.kernel; ++tap) {
      const int64_t z =
          block.plane * g_.depth.stride - g_.depth.pad_begin + tap * g_.depth.dilation;
      for (int64_t r = 0; r < inputs_read(g_.height, block.rows); r += row_interval) {
        const int64_t y = block.row * g_.height.stride - g_.height.pad_begin + r;
        std::byte* row = to + tap * plane_stride_ + r * row_stride_;
        if (z < 0 || z >= g_.depth.input || y < 0 || y >= g_.height.input || inside == 0) {
          pad(row, width, zero_point);
          continue;
        }
        const std::byte* from = pixel(input, block.image, z, y, left + before);
        pad(row, before, zero_point);
        if (widen_) {
          kernels_.widen(from, row + before * pixel_bytes_, inside * g_.pixel_bytes());
        } else {
          std::memcpy(row + before * pixel_bytes_, from, inside * pixel_bytes_);
        }
        pad(row + (before + inside) * pixel_bytes_, width - before - inside, zero_point);
      }
    }
  }

  // Writes a pointer for each pixel of the block, to the channels of one group.
  void point_at_rows(const std::byte* input, const std::byte* staging, const PixelBlock& block,
                     int64_t group, const std::byte** pointers) const {
    const std::byte* first =
        staged_ ? staging
                : pixel(input, block.image, block.plane * g_.depth.stride,
                        block.row * g_.height.stride, block.column * g_.width.stride);
    first += group * group_bytes_;
    const int64_t down = g_.height.stride * row_stride_;
    const int64_t across = g_.width.stride * pixel_bytes_;
    for (int64_t r = 0; r < block.rows; ++r) {
      for (int64_t c = 0; c < block.columns; ++c) *pointers++ = first + r * down + c * across;
    }
  }

 private:
  // Returns how many inputs along an axis are read by `outputs` successive outputs.
  static int64_t inputs_read(const ops::WindowAxis& axis, int64_t outputs) {
    return (outputs - 1) * axis.stride + axis.span();
  }

  static bool is_padded(const ops::WindowAxis& axis) {
    return axis.pad_begin > 0 || inputs_read(axis, axis.output) > axis.input;
  }

  const std::byte* pixel(const std::byte* input, int64_t image, int64_t z, int64_t y,
                         int64_t x) const {
    return input + (((image * g_.depth.input + z) * g_.height.input + y) * g_.width.input + x) *
                       g_.pixel_bytes();
  }

  void pad(std::byte* to, int64_t pixels, int32_t zero_point) const {
    if (widen_) {
      std::fill_n(reinterpret_cast<int16_t*>(to), pixels * pixel_bytes_ / 2, zero_point);
    } else if (pixels > 0) {
      std::memset(to, zero_point, pixels * pixel_bytes_);
    }
  }

  const kernels::Kernels& kernels_;
  ConvGeometry g_;
  bool widen_;
  int64_t group_bytes_;  // This and the other sizes are those that the GEMM kernel sees.
  int64_t pixel_bytes_;
  int64_t overread_;  // The padding of a segment. The caller's memory may not allow reading it.
  bool staged_;
  int64_t row_stride_;
  int64_t plane_stride_;
};

}  // namespace octavo
