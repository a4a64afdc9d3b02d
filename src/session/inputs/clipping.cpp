#include "session/inputs/clipping.h"

#include <algorithm>

#include "base/dtype.h"
#include "interp/interpreter.h"
#include "ir/extract.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/nn/quantization.h"
#include "ops/tensor/indexing.h"
#include "session/ports.h"

namespace octavo {
namespace {

bool only_preprocesses(const Graph& graph, const Node& node) {
  const auto constant = [&](ValueId id) { return graph.constant(id) != nullptr; };
  const bool simple = node.op.is<ops::Cast, ops::Add, ops::Sub, ops::Mul, ops::Div, ops::Gather>();
  return (simple || node.op.is_view_or_transpose()) &&
         std::all_of(node.inputs.begin() + 1, node.inputs.end(), constant);
}

void add_count(const Tensor& real, const Quantizer& quantizer, ClipCount& count) {
  // Allow one more level at each end, since rounding the zero point shifts the range by up to half.
  const auto limit = [&](int64_t level) {
    return static_cast<float>(level - quantizer.zero_point) * quantizer.scale;
  };
  const float low = limit(lowest_of(quantizer.dtype()) - 1);
  const float high = limit(highest_of(quantizer.dtype()) + 1);
  for (const float value : to_floats(real)) count.clipped += value < low || value > high ? 1 : 0;
  count.total += real.size();
}

// Returns whether feed() quantizes real values for this input, instead of passing integers through.
bool quantized_when_fed(const FeedTarget& target, const Sample& sample) {
  const bool normalized = !target.image.mean.empty() || !target.image.scale.empty();
  return target.scale != 0 && std::ranges::all_of(sample.inputs, [&](const SampleInput& input) {
           return input.kind == SampleInput::Kind::kImage ? normalized
                                                          : is_float(input.tensor.dtype());
         });
}

}  // namespace

ClippingProbe::ClippingProbe(const Graph& graph) {
  for (size_t i = 0; i < graph.inputs().size(); ++i) {
    const ValueId input = graph.inputs()[i].value;
    const Node* node = find_reader(graph, input, ops::QuantizeLinear::kName, only_preprocesses);
    const auto quantizer = node != nullptr ? quantizer_of(graph, *node) : std::nullopt;
    if (!quantizer) continue;
    input_quantizers_.push_back({i, extract(graph, {input}, {node->input(0)}), *quantizer});
  }
}

ClipCount ClippingProbe::count(const Batcher& batcher, const Sample& sample,
                               const Feed& converted) const {
  ClipCount count;
  for (const InputQuantizer& entry : input_quantizers_) {
    Tensor real = converted.tensors[entry.input];
    if (!entry.path.nodes().empty()) {
      real = interpret(entry.path, {batcher.batch({&converted, 1}).tensors[entry.input]})[0];
    }
    add_count(real, entry.quantizer, count);
  }
  for (size_t i = 0; i < batcher.targets().size(); ++i) {
    const FeedTarget& target = batcher.targets()[i];
    if (!quantized_when_fed(target, sample)) continue;
    std::vector<FeedTarget> as_floats = batcher.targets();
    as_floats[i].dtype = DType::kFloat32;
    const Tensor real = feed(sample, as_floats).tensors[i];
    const bool image = sample.inputs[0].kind == SampleInput::Kind::kImage;
    if (image && holds_all(target.dtype, to_doubles(real))) continue;
    add_count(real, {target.dtype, target.scale, target.zero_point}, count);
  }
  return count;
}

}  // namespace octavo
