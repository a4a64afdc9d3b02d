// Recognizes the fused elementwise chains that engine::Affine runs in one pass: batch normalization
// with its ReLU, the product of squeeze-and-excite, and the sum or product of two tensors. All the
// constants and quantizers of such a chain fold into one scale and one bias for each channel.
#include <algorithm>
#include <cmath>

#include "base/dtype.h"
#include "compile/stages.h"
#include "ir/rewriter.h"
#include "ops/tensor/movement.h"
#include "passes/match.h"
#include "runtime/engine_ops.h"

namespace octavo {
namespace {

using engine::Affine;
using engine::FusedElementwise;
using kernels::Binary;

// The microkernel works along rows, so shorter ones would leave most of its lanes idle.
constexpr int64_t kMinChannels = 16;
constexpr int64_t kMinPieceChannels = 8;

// One number for all channels, or one for each.
struct PerChannel {
  Floats values;

  bool varies() const { return values.size() > 1; }
  float operator[](int64_t channel) const { return values[varies() ? channel : 0]; }
  void multiply(const PerChannel& factors) {
    if (factors.varies()) values.resize(factors.values.size(), float{values[0]});
    for (int64_t c = 0; c < std::ssize(values); ++c) values[c] *= factors[c];
  }
};

// clamp(x * gate * scales + biases + other * other_scale), or with a product in place of the last
// sum. `x`, `gate` and `other` are indices of the chain's inputs.
struct Form {
  int64_t x;
  std::optional<int64_t> gate;
  std::optional<int64_t> other;
  PerChannel scales{{1}};
  std::optional<PerChannel> biases;
  float other_scale = 1;
  bool multiplies = false;
  std::optional<kernels::Bounds> clamp;

  void multiply(const PerChannel& factors) {
    scales.multiply(factors);
    if (biases) biases->multiply(factors);
    if (other && !multiplies) other_scale *= factors[0];
  }
};

struct Piece {
  ValueId value;
  Quantizer quantizer;
};

class AffineMatcher {
 public:
  AffineMatcher(Rewriter& rewriter, const Node& node)
      : r_(rewriter),
        graph_(rewriter.graph()),
        node_(node),
        chain_(*node.op.as<FusedElementwise>()),
        output_(rewriter.type(node.output())) {}

  ValueIds match() {
    const auto is_int8 = [](const Quantizer& q) { return q.dtype() == DType::kInt8; };
    if (!output_.has_rank() || output_.rank() == 0 || is_int8(chain_.output) ||
        std::ranges::any_of(chain_.inputs, is_int8))
      return {};
    std::optional<Form> form =
        form_of(std::ssize(chain_.inputs) + std::ssize(chain_.functions) - 1);
    if (!form) return {};
    std::vector<Piece> pieces;
    if (form->gate || !collect_pieces({node_.inputs[form->x], chain_.inputs[form->x]}, pieces))
      pieces = {{node_.inputs[form->x], chain_.inputs[form->x]}};
    // A quantizer that stands alone divides, exactly as QuantizeLinear does.
    if (chain_.functions.empty() && (pieces.size() == 1 || quantizes())) return {};
    // A single function of floats is one pass already, unless an operand has to be tiled.
    const auto is_float = [](const Quantizer& q) { return !q.spec.is_quantized(); };
    if (chain_.functions.size() == 1 && pieces.size() == 1 && !quantizes() && !form->gate &&
        !form->scales.varies() && std::ranges::all_of(chain_.inputs, is_float))
      return {};
    return {build(*form, pieces)};
  }

 private:
  bool quantizes() const { return chain_.output.spec.is_quantized(); }
  bool is_input(int64_t index) const { return index < std::ssize(chain_.inputs); }
  bool has_long_rows() const {
    return output_.dim(-1).known() && output_.dim(-1).value() >= kMinChannels;
  }
  bool is_whole(int64_t index) const { return r_.type(node_.inputs[index]).dims == output_.dims; }

  std::optional<PerChannel> per_channel(int64_t index) const {
    const Tensor* constant = graph_.constant(node_.inputs[index]);
    if (constant == nullptr || constant->dtype() != DType::kFloat32) return std::nullopt;
    if (constant->size() != 1 && (!has_long_rows() || output_.dim(-1) != constant->size() ||
                                  constant->shape().back() != constant->size()))
      return std::nullopt;
    const PerChannel result{to_floats(*constant)};
    // Folding multiplies constants by each other, which must neither overflow nor underflow.
    const auto moderate = [](float v) {
      return v == 0 || (std::fabs(v) > 1e-20F && std::fabs(v) < 1e9F);
    };
    return std::ranges::all_of(result.values, moderate) ? std::optional(result) : std::nullopt;
  }

  // Whether an input has one row for each image: it shares the output's leading axes and its last,
  // and broadcasts along those between.
  bool is_gate(int64_t index) const {
    const TensorType& type = r_.type(node_.inputs[index]);
    if (!has_long_rows() || type.rank() < 2 || type.dim(-1) != output_.dim(-1) || type.dim(-2) != 1)
      return false;
    bool varies = false;
    for (int64_t back = 2; back <= output_.rank(); ++back) {
      const Dim dim = back <= type.rank() ? type.dim(-back) : 1;
      varies = varies || dim != 1;
      if (varies && dim != output_.dim(-back)) return false;
    }
    return true;
  }

  bool multiply(Form& form, int64_t input) const {
    if (const std::optional<PerChannel> factors = per_channel(input)) {
      if ((form.biases || form.other) && !quantizes()) return false;
      if (form.other && !form.multiplies && factors->varies()) return false;
      // Positive factors pass through a ReLU.
      if (form.clamp && (form.clamp->low != 0 || std::isfinite(form.clamp->high) ||
                         std::ranges::min(factors->values) <= 0))
        return false;
      form.multiply(*factors);
      return true;
    }
    if (form.other || form.clamp) return false;
    if (is_whole(input)) {
      form.other = input;
      form.multiplies = true;
      return true;
    }
    if (form.gate || form.biases || !is_gate(input)) return false;
    form.gate = input;
    return true;
  }

  // Two biases are never merged: adding and subtracting a large one is how other passes round.
  bool add(Form& form, int64_t input) const {
    if (form.clamp || form.other) return false;
    if (const std::optional<PerChannel> biases = per_channel(input); biases && has_long_rows())
      return !std::exchange(form.biases, biases);
    form.other = input;
    return is_whole(input);
  }

  std::optional<Form> form_of(int64_t index) const {
    if (is_input(index)) return is_whole(index) ? std::optional(Form{index}) : std::nullopt;
    const FusedElementwise::Function& function = chain_.functions[index - chain_.inputs.size()];
    if (!function.is_binary) {
      std::optional<Form> form = form_of(function.a);
      if (!form || form->clamp || function.unary.function != kernels::Unary::kClip) return {};
      form->clamp = {function.unary.alpha, function.unary.beta};
      return form;
    }
    for (const auto& [a, b] : {std::pair(function.a, function.b), {function.b, function.a}}) {
      std::optional<Form> form = is_input(b) ? form_of(a) : std::nullopt;
      if (form && function.binary == Binary::kMul && multiply(*form, b)) return form;
      if (form && function.binary == Binary::kAdd && add(*form, b)) return form;
    }
    return std::nullopt;
  }

  // Looks through concatenations along the last axis, and through the dequantizers before them.
  bool collect_pieces(Piece whole, std::vector<Piece>& pieces, int depth = 0) const {
    constexpr int kMaxDepth = 64;
    constexpr size_t kMaxPieces = 256;
    const TensorType& type = r_.type(whole.value);
    if (!has_long_rows() || !type.has_rank() || !type.dim(-1).known() ||
        type.dim(-1).value() < kMinPieceChannels || pieces.size() == kMaxPieces)
      return false;
    if (const Node* node = graph_.produced_by<FusedElementwise>(whole.value)) {
      const FusedElementwise& chain = *node->op.as<FusedElementwise>();
      if (chain.functions.empty() && type.dtype == DType::kFloat32 &&
          chain.inputs[0].dtype() == DType::kUInt8)
        whole = {node->inputs[0], chain.inputs[0]};
    }
    const Node* concat = graph_.produced_by<ops::Concat>(whole.value);
    if (concat == nullptr || depth == kMaxDepth ||
        normalize_axis(concat->op.as<ops::Concat>()->axis, type.rank()) != type.rank() - 1) {
      pieces.push_back(whole);
      return true;
    }
    return std::ranges::all_of(concat->inputs, [&](ValueId id) {
      return collect_pieces({id, whole.quantizer}, pieces, depth + 1);
    });
  }

  // Gives the form a scale and a bias for each channel, which take in the pieces' quantizers.
  void fold_quantizers(Form& form, const std::vector<Piece>& pieces) const {
    Floats scales;
    Floats biases;
    for (const auto& [value, quantizer] : pieces) {
      for (int64_t left = r_.type(value).dim(-1).value(); left > 0; --left) {
        const int64_t c = std::ssize(scales);
        scales.push_back(form.scales[c] * quantizer.scale);
        biases.push_back((form.biases ? (*form.biases)[c] : 0) -
                         static_cast<float>(quantizer.zero_point) * scales[c]);
      }
    }
    form.scales = {scales};
    if (std::ranges::any_of(biases, [](float bias) { return bias != 0; }))
      form.biases = {biases};
    else
      form.biases.reset();
  }

  ValueId channels(const PerChannel& list) {
    Floats values = list.values;
    values.resize(output_.dim(-1).value(), float{values[0]});
    return r_.floats(values);
  }

  ValueId build(Form form, const std::vector<Piece>& pieces) {
    const float unit = chain_.output.scale;
    form.multiply({{1 / unit}});
    Affine op{.multiplies = form.multiplies, .output = chain_.output};
    op.output.scale = 1;
    if (form.clamp) op.clamp = {form.clamp->low / unit, form.clamp->high / unit};
    ValueIds inputs(Affine::kFirstPiece);
    if (form.gate) {
      op.input = {pieces[0].quantizer.spec, 1, pieces[0].quantizer.zero_point};
      form.scales.multiply({{pieces[0].quantizer.scale}});
      const FusedElementwise product{{chain_.inputs[*form.gate], {}},
                                     {{.is_binary = true, .binary = Binary::kMul, .a = 0, .b = 1}}};
      inputs[Affine::kScales] = r_.add(product, {node_.inputs[*form.gate], channels(form.scales)});
    } else if (pieces.size() > 1 || form.scales.varies() ||
               (form.biases && form.biases->varies())) {
      fold_quantizers(form, pieces);
      inputs[Affine::kScales] = channels(form.scales);
    } else {
      op.input = pieces[0].quantizer;
      op.input.scale *= form.scales[0];
    }
    if (form.biases) inputs[Affine::kBiases] = channels(*form.biases);
    if (form.other) {
      inputs[Affine::kOther] = node_.inputs[*form.other];
      op.other = chain_.inputs[*form.other];
      op.other.scale *= form.other_scale;
    }
    for (const Piece& piece : pieces) inputs.push_back(piece.value);
    return r_.add(op, inputs);
  }

  Rewriter& r_;
  const Graph& graph_;
  const Node& node_;
  const FusedElementwise& chain_;
  const TensorType output_;
};

}  // namespace

void fuse_affine(Graph& graph) {
  rewrite(graph, [](Rewriter& r, const Node& node) {
    return node.op.is<FusedElementwise>() ? AffineMatcher(r, node).match() : ValueIds();
  });
}

}  // namespace octavo
