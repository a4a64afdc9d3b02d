#include "ops/tensor/reduce.h"

#include <cmath>
#include <functional>
#include <limits>

#include "base/dtype.h"
#include "base/error.h"
#include "ops/elementwise/elementwise.h"

namespace octavo::ops {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

std::vector<bool> reduced_mask(const Reduction& reduction, const Ints& axes, int64_t rank) {
  if (!axes.empty()) return axis_mask(axes, rank);
  std::vector<bool> all(rank, !reduction.noop_with_empty_axes);
  return all;
}

Dims reduced_dims(const Dims& dims, const std::vector<bool>& reduced, bool keepdims) {
  Dims result;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (keepdims || !reduced[axis]) result.push_back(reduced[axis] ? 1 : dims[axis]);
  }
  return result;
}

void infer_reduction(InferContext& c, const Reduction& reduction, Kinds kinds) {
  c.expect_inputs(1, 2);
  expect_kind(c, 0, kinds);
  const TensorType& x = c.type(0);
  const std::optional<Dims> listed = c.has(1) ? integer_list(c, 1) : Dims();
  const std::optional<Ints> axes = listed ? to_numbers(*listed) : std::nullopt;
  std::optional<Dims> dims;
  if (!x.has_rank()) {
    if (axes && axes->empty() && !reduction.keepdims && !reduction.noop_with_empty_axes)
      dims = Dims();
  } else if (axes) {
    dims = reduced_dims(*x.dims, reduced_mask(reduction, *axes, x.rank()), reduction.keepdims);
  } else if (reduction.keepdims) {
    dims = Dims(x.rank());
  } else if (listed && std::ssize(*listed) <= x.rank()) {
    dims = Dims(x.rank() - listed->size());
  }
  c.set(0, {x.dtype, std::move(dims)});
}

// Folds the elements of input 0 into one total for each element of the output.
class Reducer {
 public:
  Reducer(RunContext& c, const Reduction& reduction) : c_(c), x_(c.input(0)) {
    const std::vector<bool> reduced = reduced_mask(reduction, ints_or_empty(c, 1), x_.rank());
    kept_ = *to_numbers(reduced_dims(to_dims(x_.shape()), reduced, true));
  }

  // How many elements go into each total.
  int64_t count() const { return x_.size() == 0 ? 0 : x_.size() / element_count(kept_); }

  // `step` is given a total, an element and the index of the total.
  template <class T, class Step>
  std::vector<T> fold(T start, const Step& step) const {
    const Tensor converted = cast(x_, dtype_of<T>());
    const T* values = converted.values<T>().data();
    std::vector<T> totals(element_count(kept_), start);
    for_each_row(x_.shape(), {kept_}, [&](BroadcastRow row) {
      for (int64_t i = 0; i < row.count; ++i) {
        const int64_t at = row.at(0, i);
        totals[at] = step(totals[at], values[row.first + i], at);
      }
    });
    return totals;
  }

  template <class T, class Term>
  std::vector<T> sum(const Term& term) const {
    return fold(T{0}, [&](T total, T x, int64_t) { return total + term(x); });
  }

  // Integers are summed as unsigned numbers, so that they wrap.
  template <class Term>
  void set_sum(const Term& term) const {
    if (is_float(x_.dtype())) return set(sum<double>(term));
    set(sum<uint64_t>(term));
  }

  // Sets the output to `finish` of each total.
  void set(std::vector<double> totals, FunctionRef<double(double)> finish) const {
    for (double& total : totals) total = finish(total);
    set(totals);
  }

  template <class T>
  void set(const std::vector<T>& totals) const {
    c_.set(0, cast(Tensor::of(c_.output_shape(0), totals), x_.dtype()));
  }

  void set_extreme(bool largest) const {
    const auto step = [&](auto total, auto x, int64_t) {
      return largest ? max_or_nan(total, x) : min_or_nan(total, x);
    };
    const DType dtype = x_.dtype();
    if (is_float(dtype)) return set(fold(largest ? -kInfinity : kInfinity, step));
    if (dtype == DType::kBool) return set(fold<int64_t>(largest ? 0 : 1, step));
    if (dtype == DType::kUInt64) return set(fold<uint64_t>(largest ? 0 : UINT64_MAX, step));
    set(fold(largest ? lowest_of(dtype) : highest_of(dtype), step));
  }

 private:
  RunContext& c_;
  const Tensor& x_;
  Shape kept_;
};

constexpr auto kSame = [](auto x) { return x; };
constexpr auto kSquare = [](auto x) { return x * x; };

void infer_arg(InferContext& c, int64_t axis, bool keepdims) {
  infer_same(c, Kinds::kAny);
  std::optional<Dims> dims = c.type(0).dims;
  if (c.type(0).dim(axis) == 0) fail("axis {} of {} is empty", axis, to_string(c.type(0)));
  if (dims) dims = reduced_dims(*dims, axis_mask({axis}, std::ssize(*dims)), keepdims);
  c.set(0, {DType::kInt64, std::move(dims)});
}

void run_arg(RunContext& c, int64_t axis, bool largest, bool last) {
  const AxisView view(c.input(0).shape(), axis);
  const Ints keys = order_keys(c.input(0));
  Ints best(view.outer * view.inner, 0);
  for (int64_t o = 0; o < view.outer; ++o) {
    for (int64_t position = 1; position < view.extent; ++position) {
      for (int64_t i = 0; i < view.inner; ++i) {
        int64_t& leader = best[o * view.inner + i];
        const int64_t key = keys[view.offset(o, position, i)];
        const int64_t record = keys[view.offset(o, leader, i)];
        if (key == record ? last : (key > record) == largest) leader = position;
      }
    }
  }
  c.set_ints(0, best);
}

struct Running {
  int64_t axis = 0;
  bool exclusive = false;
  bool reverse = false;
};

template <class T, class Combine>
void accumulate(RunContext& c, const Running& op, T start, Combine combine) {
  const AxisView view(c.input(0).shape(), op.axis);
  Tensor result = cast(c.input(0), dtype_of<T>()).clone();
  const std::span<T> values = result.values<T>();
  for (int64_t line = 0; line < view.outer * view.inner && !values.empty(); ++line) {
    T total = start;
    for (int64_t step = 0; step < view.extent; ++step) {
      const int64_t position = op.reverse ? view.extent - 1 - step : step;
      T& value = values[view.offset(line / view.inner, position, line % view.inner)];
      const T before = total;
      total = combine(total, value);
      value = op.exclusive ? before : total;
    }
  }
  c.set(0, cast(result, c.output_dtype(0)));
}

// log(exp(a) + exp(b)), without overflow.
double log_add(double a, double b) {
  if (std::isnan(a) || std::isnan(b)) return a + b;
  const double high = std::max(a, b);
  return std::isinf(high) ? high : high + std::log1p(std::exp(std::min(a, b) - high));
}

}  // namespace

void ReduceSum::infer(InferContext& c) const { infer_reduction(c, reduction, Kinds::kNumbers); }
void ReduceSum::run(RunContext& c) const { Reducer(c, reduction).set_sum(kSame); }

void ReduceSumSquare::infer(InferContext& c) const {
  infer_reduction(c, reduction, Kinds::kNumbers);
}
void ReduceSumSquare::run(RunContext& c) const { Reducer(c, reduction).set_sum(kSquare); }

void ReduceL1::infer(InferContext& c) const { infer_reduction(c, reduction, Kinds::kNumbers); }
void ReduceL1::run(RunContext& c) const {
  const Reducer reducer(c, reduction);
  const DType dtype = c.input(0).dtype();
  if (is_float(dtype))
    return reducer.set(reducer.sum<double>([](double x) { return std::fabs(x); }));
  const bool is_signed = is_signed_integer(dtype);
  reducer.set(
      reducer.sum<uint64_t>([&](uint64_t x) { return is_signed && x > INT64_MAX ? -x : x; }));
}

void ReduceL2::infer(InferContext& c) const { infer_reduction(c, reduction, Kinds::kNumbers); }
void ReduceL2::run(RunContext& c) const {
  const Reducer reducer(c, reduction);
  reducer.set(reducer.sum<double>(kSquare), [](double total) { return std::sqrt(total); });
}

void ReduceLogSum::infer(InferContext& c) const { infer_reduction(c, reduction, Kinds::kNumbers); }
void ReduceLogSum::run(RunContext& c) const {
  const Reducer reducer(c, reduction);
  reducer.set(reducer.sum<double>(kSame), [](double total) { return std::log(total); });
}

void ReduceLogSumExp::infer(InferContext& c) const {
  infer_reduction(c, reduction, Kinds::kNumbers);
}
void ReduceLogSumExp::run(RunContext& c) const {
  const Reducer reducer(c, reduction);
  std::vector<double> peaks =
      reducer.fold(-kInfinity, [](double peak, double x, int64_t) { return max_or_nan(peak, x); });
  for (double& peak : peaks) peak = std::isfinite(peak) ? peak : 0;
  std::vector<double> totals = reducer.fold(
      0.0, [&](double total, double x, int64_t at) { return total + std::exp(x - peaks[at]); });
  for (size_t i = 0; i < totals.size(); ++i) totals[i] = std::log(totals[i]) + peaks[i];
  reducer.set(totals);
}

void ReduceMean::infer(InferContext& c) const { infer_reduction(c, reduction, Kinds::kNumbers); }
void ReduceMean::run(RunContext& c) const {
  const Reducer reducer(c, reduction);
  const int64_t count = reducer.count();
  if (!is_signed_integer(c.input(0).dtype()) || count == 0) {
    return reducer.set(reducer.sum<double>(kSame),
                       [&](double total) { return total / static_cast<double>(count); });
  }
  Ints means;
  for (const uint64_t total : reducer.sum<uint64_t>(kSame)) {
    means.push_back(static_cast<int64_t>(total) / count);
  }
  reducer.set(means);
}

void ReduceProd::infer(InferContext& c) const { infer_reduction(c, reduction, Kinds::kNumbers); }
void ReduceProd::run(RunContext& c) const {
  const Reducer reducer(c, reduction);
  const auto multiply = [](auto total, auto x, int64_t) { return total * x; };
  if (is_float(c.input(0).dtype())) return reducer.set(reducer.fold(1.0, multiply));
  reducer.set(reducer.fold<uint64_t>(1, multiply));
}

void ReduceMax::infer(InferContext& c) const { infer_reduction(c, reduction, Kinds::kAny); }
void ReduceMax::run(RunContext& c) const { Reducer(c, reduction).set_extreme(true); }

void ReduceMin::infer(InferContext& c) const { infer_reduction(c, reduction, Kinds::kAny); }
void ReduceMin::run(RunContext& c) const { Reducer(c, reduction).set_extreme(false); }

void ArgMax::infer(InferContext& c) const { infer_arg(c, axis, keepdims); }
void ArgMax::run(RunContext& c) const { run_arg(c, axis, true, select_last_index); }

void ArgMin::infer(InferContext& c) const { infer_arg(c, axis, keepdims); }
void ArgMin::run(RunContext& c) const { run_arg(c, axis, false, select_last_index); }

void CumSum::infer(InferContext& c) const {
  c.expect_inputs(2, 2);
  expect_kind(c, 0, Kinds::kNumbers);
  expect_one_element(c, 1);
  const std::optional<Ints> axis = known_list(c, 1);
  if (axis && c.type(0).has_rank()) normalize_axes(*axis, c.type(0).rank());
  c.set(0, c.type(0));
}

void CumSum::run(RunContext& c) const {
  const Running running{to_ints(c.input(1))[0], exclusive, reverse};
  if (is_float(c.input(0).dtype())) return accumulate<double>(c, running, 0, std::plus());
  accumulate<uint64_t>(c, running, 0, std::plus());
}

void CumProd::infer(InferContext& c) const { CumSum{}.infer(c); }

void CumProd::run(RunContext& c) const {
  const Running running{to_ints(c.input(1))[0], exclusive, reverse};
  if (is_float(c.input(0).dtype())) return accumulate<double>(c, running, 1, std::multiplies());
  accumulate<uint64_t>(c, running, 1, std::multiplies());
}

void LogCumSumExp::infer(InferContext& c) const {
  c.expect_inputs(1, 1);
  expect_kind(c, 0, Kinds::kFloats);
  if (c.type(0).has_rank()) normalize_axis(axis, c.type(0).rank());
  c.set(0, c.type(0));
}

void LogCumSumExp::run(RunContext& c) const { accumulate(c, {axis}, -kInfinity, log_add); }

}  // namespace octavo::ops
