#include "ops/control_flow.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "base/dtype.h"
#include "base/error.h"
#include "base/limits.h"
#include "base/strided_copy.h"
#include "ir/graph.h"
#include "ops/operands.h"
#include "ops/tensor/shape.h"

namespace octavo::ops {
namespace {

using Tensors = std::vector<Tensor>;

const Graph& checked_body(const Subgraph& body, std::string_view name, size_t input_count) {
  if (!body) fail("{} is missing", name);
  if (body->inputs().size() != input_count) {
    fail("{} takes {} inputs, but is given {}", name, body->inputs().size(), input_count);
  }
  return *body;
}

const TensorType& input_type(const Graph& body, size_t index) {
  return body.type(body.inputs()[index].value);
}

void expect_passed(const InferContext& c, size_t input, const Graph& body, size_t body_input) {
  if (c.type(input).dtype == input_type(body, body_input).dtype) return;
  fail("input {} is {}, but the body takes {}", input, to_string(c.type(input)),
       to_string(input_type(body, body_input)));
}

// A symbol of a body may stand for another number on each run, unless it is a dimension of one of
// the `captured` values. Then it has a counterpart outside.
Dim seen_from_outside(const InferContext& c, const Graph& body, size_t captured, Dim dim) {
  if (dim.known()) return dim;
  for (size_t back = 1; back <= captured; ++back) {
    const TensorType& inner = input_type(body, body.inputs().size() - back);
    const TensorType& outer = c.type(c.input_count() - back);
    if (!inner.has_rank() || !outer.has_rank() || inner.rank() != outer.rank()) continue;
    for (int64_t axis = 0; axis < inner.rank(); ++axis) {
      // A model's named symbols are not enforced, so no number is inferred from one.
      if (inner.dim(axis) == dim && !outer.dim(axis).known()) return outer.dim(axis);
    }
  }
  return {};
}

TensorType result_type(const InferContext& c, const Graph& body, size_t captured, size_t output) {
  TensorType type = body.type(body.outputs()[output].value);
  if (!type.dims) return type;
  for (Dim& dim : *type.dims) dim = seen_from_outside(c, body, captured, dim);
  return type;
}

// The most specific type that covers both.
TensorType either(const TensorType& a, const TensorType& b, size_t output) {
  if (a.dtype != b.dtype) {
    fail("output {} may be {} or {}, but must be of one type", output, name_of(a.dtype),
         name_of(b.dtype));
  }
  if (!a.has_rank() || !b.has_rank() || a.rank() != b.rank()) return {a.dtype, std::nullopt};
  TensorType type = a;
  for (int64_t axis = 0; axis < a.rank(); ++axis) {
    if (a.dim(axis) != b.dim(axis)) (*type.dims)[axis] = Dim();
  }
  return type;
}

TensorType stacked_type(TensorType type, int64_t axis, Dim length) {
  if (type.dims)
    type.dims->insert(type.dims->begin() + normalize_axis(axis, type.rank() + 1), length);
  return type;
}

Tensors inputs_of(const RunContext& c, size_t begin, size_t end) {
  Tensors tensors;
  for (size_t i = begin; i < end; ++i) tensors.push_back(c.input(i));
  return tensors;
}

// One value, as a scalar or as a vector: whichever the body declares.
Tensor one_value(const TensorType& declared, int64_t value) {
  return from_ints(declared.dtype, Shape(declared.has_rank() ? declared.rank() : 0, 1), {value});
}

// Stacks the values of one body output from all iterations along a new axis.
Tensor stack(const Tensors& parts, const Graph& body, size_t output, int64_t axis) {
  const TensorType& declared = body.type(body.outputs()[output].value);
  Shape shape;
  if (!parts.empty()) {
    shape = parts[0].shape();
  } else if (declared.dims) {
    for (const Dim dim : *declared.dims) shape.push_back(dim.known() ? dim.value() : 0);
  }
  shape.insert(shape.begin(), std::ssize(parts));
  Tensor result(declared.dtype, shape);
  for (size_t i = 0; i < parts.size(); ++i) {
    if (parts[i].shape() != parts[0].shape()) {
      fail("output {} of the body cannot be stacked: its shape changes from {} to {}", output,
           to_string(parts[0].shape()), to_string(parts[i].shape()));
    }
    const size_t bytes = parts[i].byte_size();
    if (bytes > 0) std::memcpy(result.bytes() + i * bytes, parts[i].bytes(), bytes);
  }
  Ints perm = iota(result.rank());
  std::rotate(perm.begin(), perm.begin() + 1,
              perm.begin() + normalize_axis(axis, result.rank()) + 1);
  return transposed(result, perm);
}

Tensor slice_at(const Tensor& tensor, int64_t axis, int64_t index) {
  Shape shape = tensor.shape();
  Ints strides = strides_of(shape);
  const int64_t offset = index * strides[axis];
  shape.erase(shape.begin() + axis);
  strides.erase(strides.begin() + axis);
  return gather_strided(tensor, shape, strides, offset);
}

int64_t entry_or_zero(const Ints& list, size_t index) { return list.empty() ? 0 : list[index]; }

void expect_entries(std::string_view name, const Ints& list, size_t count) {
  if (list.empty() || list.size() == count) return;
  fail("{} is {}, but must have {} entries", name, to_string(list), count);
}

// How many values a Loop carries. The node may have no inputs at all.
size_t carried_count(const Loop& loop, size_t input_count) {
  return std::max<size_t>(input_count, 2) - 2 - loop.captured;
}

// Whether the body's condition is true on every trip: a constant, or the one that it was given.
bool never_stops(const Graph& body) {
  ValueId condition = body.outputs()[0].value;
  while (const Node* copy = body.produced_by<Identity>(condition)) condition = copy->input(0);
  const Tensor* known = body.constant(condition);
  return condition == body.inputs()[1].value || (known != nullptr && scalar_of(*known) != 0);
}

void check_trips(int64_t trips) {
  limits::kLoopTrips.check(std::max<int64_t>(trips, 0), "it goes on too long",
                           "check its count of trips and its condition");
}

}  // namespace

void If::infer(InferContext& c) const {
  c.expect_inputs(1, kAnyCount);
  expect_one_element(c, 0);
  const size_t captured = c.input_count() - 1;
  const Graph& yes = checked_body(then_branch, "then_branch", captured);
  const Graph& no = checked_body(else_branch, "else_branch", captured);
  if (yes.outputs().size() != no.outputs().size()) {
    fail("the branches have {} and {} outputs", yes.outputs().size(), no.outputs().size());
  }
  for (size_t i = 0; i < captured; ++i) {
    expect_passed(c, 1 + i, yes, i);
    expect_passed(c, 1 + i, no, i);
  }
  for (size_t i = 0; i < yes.outputs().size(); ++i) {
    const TensorType a = result_type(c, yes, captured, i);
    const TensorType b = result_type(c, no, captured, i);
    c.set(i, either(a, b, i));
    if (const Tensor* condition = c.constant(0)) c.set(i, scalar_of(*condition) != 0 ? a : b);
  }
}

void If::run(RunContext& c) const {
  const Graph& branch = scalar_of(c.input(0)) != 0 ? *then_branch : *else_branch;
  const Tensors results = c.run_body(branch, inputs_of(c, 1, c.input_count()));
  for (size_t i = 0; i < results.size(); ++i) c.set(i, results[i]);
}

void Loop::infer(InferContext& c) const {
  const size_t input_count = std::max<size_t>(c.input_count(), 2);
  if (captured < 0 || static_cast<size_t>(captured) > input_count - 2) {
    fail("it captures {} values, but has {} inputs", captured, c.input_count());
  }
  const Graph& graph = checked_body(body, "the body", input_count);
  const size_t carried = carried_count(*this, input_count);
  if (graph.outputs().size() < 1 + carried) {
    fail("the body must give a condition and {} carried values, but has {} outputs", carried,
         graph.outputs().size());
  }
  expect_one_element(c, 0);
  expect_one_element(c, 1);
  for (size_t i = 2; i < input_count; ++i) expect_passed(c, i, graph, i);
  for (size_t i = 0; i + 1 < graph.outputs().size(); ++i) {
    const TensorType type = result_type(c, graph, captured, 1 + i);
    c.set(i, i < carried ? either(c.type(2 + i), type, i) : stacked_type(type, 0, Dim()));
  }
}

// As in ONNX Runtime, the body's condition ends the loop even where the node has none.
void Loop::run(RunContext& c) const {
  const size_t carried = carried_count(*this, c.input_count());
  const int64_t trips = c.has(0) ? to_ints(c.input(0))[0] : std::numeric_limits<int64_t>::max();
  bool proceed = !c.has(1) || scalar_of(c.input(1)) != 0;
  Tensors inputs = inputs_of(c, 2, c.input_count());
  inputs.insert(inputs.begin(), {Tensor(), one_value(input_type(*body, 1), 1)});
  std::vector<Tensors> stacks(body->outputs().size() - 1 - carried);
  if (proceed && never_stops(*body)) check_trips(trips);
  for (int64_t trip = 0; trip < trips && proceed; ++trip) {
    check_trips(trip + 1);
    inputs[0] = one_value(input_type(*body, 0), trip);
    const Tensors results = c.run_body(*body, inputs);
    proceed = scalar_of(results[0]) != 0;
    for (size_t i = 0; i < carried; ++i) inputs[2 + i] = results[1 + i];
    for (size_t i = 0; i < stacks.size(); ++i) stacks[i].push_back(results[1 + carried + i]);
  }
  for (size_t i = 0; i < carried; ++i) c.set(i, inputs[2 + i]);
  for (size_t i = 0; i < stacks.size(); ++i) {
    c.set(carried + i, stack(stacks[i], *body, 1 + carried + i, 0));
  }
}

void Scan::infer(InferContext& c) const {
  const auto input_count = static_cast<int64_t>(c.input_count());
  if (captured < 0 || num_scan_inputs < 1 || num_scan_inputs > input_count - captured) {
    fail("it scans {} inputs and captures {}, but has {}", num_scan_inputs, captured, input_count);
  }
  const Graph& graph = checked_body(body, "the body", input_count);
  const size_t carried = input_count - captured - num_scan_inputs;
  const size_t output_count = graph.outputs().size();
  if (output_count < carried) {
    fail("the body must give {} carried values, but has {} outputs", carried, output_count);
  }
  expect_entries("scan_input_axes", scan_input_axes, num_scan_inputs);
  expect_entries("scan_input_directions", scan_input_directions, num_scan_inputs);
  expect_entries("scan_output_axes", scan_output_axes, output_count - carried);
  expect_entries("scan_output_directions", scan_output_directions, output_count - carried);
  for (int64_t i = 0; i < input_count; ++i) expect_passed(c, i, graph, i);
  Dim length;
  for (int64_t i = 0; i < num_scan_inputs; ++i) {
    length = merge(length, c.type(carried + i).dim(entry_or_zero(scan_input_axes, i)),
                   "the lengths of the scanned inputs");
  }
  for (size_t i = 0; i < output_count; ++i) {
    const TensorType type = result_type(c, graph, captured, i);
    c.set(i, i < carried
                 ? either(c.type(i), type, i)
                 : stacked_type(type, entry_or_zero(scan_output_axes, i - carried), length));
  }
}

void Scan::run(RunContext& c) const {
  const size_t carried = c.input_count() - captured - num_scan_inputs;
  const auto axis_of = [&](size_t i) {
    return normalize_axis(entry_or_zero(scan_input_axes, i), c.input(carried + i).rank());
  };
  const int64_t length = c.input(carried).shape()[axis_of(0)];
  check_trips(length);
  Tensors inputs = inputs_of(c, 0, c.input_count());
  std::vector<Tensors> stacks(body->outputs().size() - carried);
  for (int64_t step = 0; step < length; ++step) {
    for (int64_t i = 0; i < num_scan_inputs; ++i) {
      const int64_t index = entry_or_zero(scan_input_directions, i) == 0 ? step : length - 1 - step;
      inputs[carried + i] = slice_at(c.input(carried + i), axis_of(i), index);
    }
    const Tensors results = c.run_body(*body, inputs);
    std::copy_n(results.begin(), carried, inputs.begin());
    for (size_t i = 0; i < stacks.size(); ++i) stacks[i].push_back(results[carried + i]);
  }
  for (size_t i = 0; i < carried; ++i) c.set(i, inputs[i]);
  for (size_t i = 0; i < stacks.size(); ++i) {
    if (entry_or_zero(scan_output_directions, i) != 0) std::ranges::reverse(stacks[i]);
    c.set(carried + i, stack(stacks[i], *body, carried + i, entry_or_zero(scan_output_axes, i)));
  }
}

}  // namespace octavo::ops
