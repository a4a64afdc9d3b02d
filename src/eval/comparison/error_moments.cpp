#include "eval/comparison/error_moments.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/dtype.h"

namespace octavo {
namespace {

constexpr int64_t kMaxCells = int64_t{1} << 18;

// Deviations of under 1e-5 of the values are within a hundred roundings of float32.
constexpr double kMinRelativeVariance = 1e-10;

// Calls visit(element, cell) for the elements of `shape`, in order. `grid` has 1 for pooled axes.
template <class Visit>
void for_each_cell(const Shape& shape, const Shape& grid, const Visit& visit) {
  if (shape.empty()) return visit(0, 0);
  const Ints strides = broadcast_strides(grid, shape);
  const Shape rows(shape.begin(), shape.end() - 1);
  Ints index(rows.size());
  int64_t element = 0;
  do {
    int64_t cell = 0;
    for (size_t axis = 0; axis < rows.size(); ++axis) cell += index[axis] * strides[axis];
    for (int64_t i = 0; i < shape.back(); ++i, cell += strides.back()) visit(element++, cell);
  } while (next_index(index, rows));
}

}  // namespace

void Energy::operator+=(const Energy& other) {
  count += other.count;
  sum += other.sum;
  squares += other.squares;
  variation += other.variation;
  noise += other.noise;
}

bool Energy::varies() const { return variation > kMinRelativeVariance * squares; }

double Energy::signal() const {
  if (varies()) return variation;
  const double spread = count > 0 ? squares - sum * sum / count : 0;
  return spread > kMinRelativeVariance * squares ? spread : squares;
}

double Energy::sqnr_db(double min_signal) const {
  if (noise == 0) return kMaxSqnrDb;
  if (!std::isfinite(noise)) return -kMaxSqnrDb;
  const double decibels = 10 * std::log10(std::max(signal(), min_signal) / noise);
  return std::round(1e4 * std::clamp(decibels, -kMaxSqnrDb, kMaxSqnrDb)) / 1e4;
}

Shape ErrorMoments::grid_for(const Shape& shape) const {
  Shape grid = shape;
  for (const int64_t axis : dynamic_axes_) {
    if (axis < std::ssize(grid)) grid[axis] = 1;
  }
  while (element_count(grid) > kMaxCells) *std::max_element(grid.rbegin(), grid.rend()) = 1;
  if (cells_.empty()) return grid;
  if (grid.size() != grid_.size()) return {};
  for (size_t axis = 0; axis < grid.size(); ++axis) {
    if (grid[axis] != grid_[axis]) grid[axis] = 1;
  }
  return grid;
}

void ErrorMoments::pool_into(const Shape& grid) {
  std::vector<Cell> pooled(element_count(grid));
  if (!cells_.empty()) {
    for_each_cell(grid_, grid, [&](int64_t from, int64_t to) {
      pooled[to].sum += cells_[from].sum;
      pooled[to].squares += cells_[from].squares;
      pooled[to].noise += cells_[from].noise;
    });
  }
  cells_ = std::move(pooled);
  grid_ = grid;
}

void ErrorMoments::add(const Tensor& output, const Tensor& reference) {
  if (reference.size() == 0) return;
  if (const Shape grid = grid_for(reference.shape()); cells_.empty() || grid != grid_)
    pool_into(grid);
  const Tensor actual_floats = cast(output, DType::kFloat32);
  const Tensor expected_floats = cast(reference, DType::kFloat32);
  const float* actual = actual_floats.values<float>().data();
  const float* expected = expected_floats.values<float>().data();
  for_each_cell(reference.shape(), grid_, [&](int64_t element, int64_t index) {
    const double a = actual[element];
    const double e = expected[element];
    Cell& cell = cells_[index];
    if (std::isfinite(a - e)) {
      cell.sum += e;
      cell.squares += e * e;
      cell.noise += (a - e) * (a - e);
    } else if (a != e && !(std::isnan(a) && std::isnan(e))) {
      cell.noise = std::numeric_limits<double>::infinity();
    }
  });
  values_ += reference.size();
}

Energy ErrorMoments::energy_of(const Cell& cell) const {
  const double count = static_cast<double>(values_) / static_cast<double>(cells_.size());
  return {count, cell.sum, cell.squares, std::max(cell.squares - cell.sum * cell.sum / count, 0.0),
          cell.noise};
}

Energy ErrorMoments::total() const {
  Energy energy;
  for (const Cell& cell : cells_) energy += energy_of(cell);
  return energy;
}

std::vector<Energy> ErrorMoments::along(int64_t axis) const {
  std::vector<Energy> energies(grid_[axis]);
  const int64_t stride = strides_of(grid_)[axis];
  for (int64_t i = 0; i < std::ssize(cells_); ++i)
    energies[i / stride % grid_[axis]] += energy_of(cells_[i]);
  return energies;
}

}  // namespace octavo
