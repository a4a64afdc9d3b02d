// Chains of data movement that only select or permute channels, such as ShuffleNet's. There are
// too many ways to write one to match each, so the chain is run on a tensor of its own indices.
#include <algorithm>
#include <array>
#include <map>

#include "base/dtype.h"
#include "base/error.h"
#include "ops/operands.h"
#include "ops/tensor/indexing.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/shape.h"
#include "passes/match.h"
#include "passes/rules.h"

namespace octavo::passes {
namespace {

constexpr int kMaxChainLength = 8;
constexpr int64_t kMaxProbeElements = int64_t{1} << 23;

// What symbolic dimensions stand for in a probe: primes that no number of groups is likely to be.
constexpr std::array<int64_t, 4> kProbeExtents = {7, 11, 13, 17};

bool is_link(const Graph& graph, const Node& node) {
  if (node.op.is_view() || node.op.is<ops::Transpose, ops::Concat>()) return true;
  if (!node.op.is<ops::Gather, ops::Slice, ops::Split>()) return false;
  // What these take from a symbolic axis would depend on its extent.
  const TensorType& x = graph.type(node.input(0));
  std::optional<Ints> axes;
  if (const auto* gather = node.op.as<ops::Gather>()) axes = {gather->axis};
  if (const auto* split = node.op.as<ops::Split>()) axes = {split->axis};
  if (node.op.is<ops::Slice>()) axes = constant_ints(graph, node.input(3));
  return x.is_static() ||
         (axes && std::ranges::all_of(*axes, [&](int64_t axis) { return x.dim(axis).known(); }));
}

// Slices alone are better left as they are: they are plain copies.
bool reorders(const Graph& graph, const Node& node) {
  if (!node.op.is<ops::Slice>()) return node.op.is<ops::Transpose, ops::Gather, ops::Concat>();
  const Ints steps = constant_ints(graph, node.input(4)).value_or(Ints());
  return std::ranges::any_of(steps, [](int64_t step) { return step < 0; });
}

// Runs a chain of nodes on a source tensor whose elements are their own indices.
class Probe {
 public:
  Probe(const Graph& graph, ValueId source) : graph_(graph), source_(source) {
    for (const Dim dim : *graph.type(source).dims) {
      if (!dim.known() && !extent(dim) && symbols_.size() < kProbeExtents.size())
        symbols_.push_back(dim);
    }
    shape_ = extents(*graph.type(source).dims);
  }

  // Returns the source's channels that make up `id`, or nothing if `id` is not just a selection of
  // channels.
  std::optional<Ints> channels_of(ValueId id, int64_t axis) {
    if (!shape_ || element_count(*shape_) == 0 || element_count(*shape_) > kMaxProbeElements ||
        !comes_from_source(id, kMaxChainLength)) {
      return std::nullopt;
    }
    const Tensor result = run(id);
    if (!result || result.size() == 0 || result.shape() != extents(*graph_.type(id).dims))
      return {};
    const std::span<const int32_t> indices = result.values<int32_t>();
    const ops::AxisView in(*shape_, axis);
    const ops::AxisView out(result.shape(), axis);
    Ints channels(out.extent);
    for (int64_t row = 0; row < out.outer * out.extent; ++row) {
      int64_t& channel = channels[row % out.extent];
      if (row < out.extent) channel = indices[row * out.inner] / in.inner % in.extent;
      const int64_t first = in.offset(row / out.extent, channel, 0);
      for (int64_t i = 0; i < out.inner; ++i) {
        if (indices[row * out.inner + i] != first + i) return std::nullopt;
      }
    }
    return channels;
  }

 private:
  std::optional<int64_t> extent(Dim dim) const {
    if (dim.known()) return dim.value();
    const auto found = std::ranges::find(symbols_, dim);
    return found != symbols_.end() ? std::optional(kProbeExtents[found - symbols_.begin()])
                                   : std::nullopt;
  }

  std::optional<Ints> extents(const Dims& dims) const {
    Ints numbers;
    for (const Dim dim : dims) {
      const std::optional<int64_t> number = extent(dim);
      if (!number) return std::nullopt;
      numbers.push_back(*number);
    }
    return numbers;
  }

  static bool is_data(const Node& link, size_t input) {
    return input == 0 || link.op.is<ops::Concat>();
  }

  bool comes_from_source(ValueId id, int depth) {
    if (id == source_ || reached_.contains(id)) return true;
    const Node* node = graph_.producer(id);
    if (node == nullptr || depth == 0 || !is_link(graph_, *node)) return false;
    for (size_t i = 0; i < node->inputs.size() && is_data(*node, i); ++i) {
      if (!comes_from_source(node->input(i), depth - 1)) return false;
    }
    reached_[id] = {};
    return true;
  }

  Tensor parameter(ValueId id) const {
    const Value& value = graph_.value(id);
    const std::optional<Ints> numbers = value.elements ? extents(*value.elements) : std::nullopt;
    return numbers ? from_ints(value.type.dtype, value.type.shape(), *numbers) : value.constant;
  }

  // Gives no tensor if a parameter is not known.
  Tensor run(ValueId id) {
    if (const Tensor& known = reached_[id]) return known;
    if (id == source_)
      return reached_[id] = from_ints(DType::kInt32, *shape_, iota(element_count(*shape_)));
    const Node& node = *graph_.producer(id);
    std::vector<Tensor> inputs(node.inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!node.input(i)) continue;
      inputs[i] = is_data(node, i) ? run(node.input(i)) : parameter(node.input(i));
      if (!inputs[i] || inputs[i].size() > kMaxProbeElements) return {};
    }
    try {
      const std::vector<Tensor> outputs = evaluate(node.op, inputs, node.outputs.size());
      for (size_t i = 0; i < outputs.size(); ++i) reached_[node.outputs[i]] = outputs[i];
    } catch (const Error& error) {
      // The chain does not work for every extent of its symbols, so it is no mere selection.
      if (error.kind() != ErrorKind::kBadInput) throw;
    }
    return reached_[id];
  }

  const Graph& graph_;
  ValueId source_;
  Dims symbols_;
  std::optional<Shape> shape_;
  std::map<ValueId, Tensor> reached_;
};

// Whether the two shapes are equal, except for static sizes on `axis`.
bool differ_only_on(const TensorType& a, const TensorType& b, int64_t axis) {
  if (!a.has_rank() || a.rank() != b.rank() || !a.dim(axis).known() || !b.dim(axis).known())
    return false;
  Dims dims = *a.dims;
  dims[axis] = b.dim(axis);
  return dims == b.dims;
}

// Where a chain that ends in `node` might begin, the farthest first.
ValueIds possible_sources(const Graph& graph, const Node& node) {
  ValueIds sources;
  bool reordered = false;
  const Node* link = &node;
  for (int length = 1; length <= kMaxChainLength && link != nullptr && is_link(graph, *link);
       ++length) {
    reordered = reordered || reorders(graph, *link);
    if (reordered && (length > 1 || node.op.is<ops::Slice>()))
      sources.insert(sources.begin(), link->input(0));
    link = graph.producer(link->input(0));
  }
  return sources;
}

ValueId select(Rewriter& r, ValueId x, int64_t axis, const Ints& channels) {
  const auto jumps = [](int64_t channel, int64_t next) { return next != channel + 1; };
  if (std::ranges::adjacent_find(channels, jumps) != channels.end()) {
    return r.add(ops::Gather{axis}, {x, r.ints(channels)});
  }
  return r.add(ops::Slice{},
               {x, r.ints({channels.front()}), r.ints({channels.back() + 1}), r.ints({axis})});
}

ValueId as_selection(Rewriter& r, ValueId output, const ValueIds& sources) {
  const TensorType& type = r.type(output);
  if (!type.has_rank() || type.rank() < 3) return {};
  for (const ValueId source : sources) {
    for (const int64_t axis : {int64_t{1}, type.rank() - 1}) {
      if (!differ_only_on(r.type(source), type, axis)) continue;
      const std::optional<Ints> channels = Probe(r.graph(), source).channels_of(output, axis);
      if (channels) return select(r, source, axis, *channels);
    }
  }
  return {};
}

}  // namespace

ValueIds recognize_channel_gather(Rewriter& r, const Node& node) {
  const ValueIds sources = possible_sources(r.graph(), node);
  if (sources.empty()) return {};
  // A probe finds its nodes in the graph, where the offered node is not yet, so this adds a copy.
  ValueIds outputs = r.add(node.op, node.inputs, node.outputs.size());
  for (ValueId& output : outputs) {
    output = as_selection(r, output, sources);
    if (!output) return {};
  }
  return outputs;
}

}  // namespace octavo::passes
