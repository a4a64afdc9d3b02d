// Running sums for the signal-to-quantization-noise ratio of one output:
//
//   SQNR = 10 log10( sum (r - mean r)^2 / sum (y - r)^2 )
//
// where r is the reference's value, y the model's, and the mean is that of each element over the
// samples. So a constant offset is no signal, and 10 dB is an R^2 of 0.9 against the reference.
//
// The sums are kept in a grid of cells, one for each element. An axis is pooled, so that its
// indices count as more samples, if its size is dynamic or if the grid would be too big.
#pragma once

#include <cstdint>
#include <vector>

#include "base/shape.h"
#include "octavo/tensor.h"

namespace octavo {

// SQNR is clamped to plus or minus this, so that it is finite even for equal outputs.
inline constexpr double kMaxSqnrDb = 200;

// Sums over some cells and all samples.
struct Energy {
  double count = 0;
  double sum = 0;        // Of r.
  double squares = 0;    // Of r^2.
  double variation = 0;  // Of (r - the mean of r's cell)^2.
  double noise = 0;      // Of (y - r)^2. Infinite if they differ where one is not finite.

  void operator+=(const Energy& other);

  // Whether the reference changes from sample to sample, by more than float32's rounding error.
  bool varies() const;

  // Returns `variation`. If there is none, as with one sample, it returns the squared deviations
  // from the mean of all the cells, and if those are zero too, `squares`.
  double signal() const;

  // Returns 10 log10(max(signal(), min_signal) / noise). It is rounded to 0.0001 dB, so that the
  // order of the samples does not show.
  double sqnr_db(double min_signal = 0) const;
};

class ErrorMoments {
 public:
  // `pooled_axes` are the output's dynamic axes. An axis whose size changes is pooled in any case.
  explicit ErrorMoments(Ints pooled_axes = {}) : dynamic_axes_(std::move(pooled_axes)) {}

  // Adds one sample. The two tensors must have the same number of elements.
  void add(const Tensor& output, const Tensor& reference);

  // The output's shape, with 1 for each pooled axis.
  const Shape& grid() const { return grid_; }

  Energy total() const;

  // Returns the sums for each index along an axis of the grid.
  std::vector<Energy> along(int64_t axis) const;

 private:
  struct Cell {
    double sum = 0;
    double squares = 0;
    double noise = 0;
  };

  Shape grid_for(const Shape& shape) const;
  void pool_into(const Shape& grid);
  Energy energy_of(const Cell& cell) const;

  Ints dynamic_axes_;
  Shape grid_;
  std::vector<Cell> cells_;
  int64_t values_ = 0;  // In all the cells together. Each has an equal share.
};

}  // namespace octavo
