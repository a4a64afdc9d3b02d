// The operators of transformers, decomposed as exporters decompose them.
#include <algorithm>
#include <limits>

#include "base/error.h"
#include "formats/onnx/rules/rules.h"
#include "ops/control_flow.h"
#include "ops/elementwise/activation.h"
#include "ops/elementwise/unary.h"
#include "ops/nn/normalization.h"
#include "ops/tensor/indexing.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/reduce.h"

namespace octavo::onnx {
namespace {

constexpr double kMasked = -std::numeric_limits<double>::infinity();

// Returns an input as [batch, heads, sequence, size]. It may be [batch, sequence, heads * size].
Term split_heads(Call& call, size_t input, std::string_view attribute) {
  const Term x = call.input(input);
  const auto heads = call.attributes.get<int64_t>(attribute, 0);
  if (x.rank() == 4) return x;
  if (x.rank() != 3) fail("input {} is {}, but must have 3 or 4 axes", input, to_string(x.type()));
  if (heads < 1) fail("attribute '{}' must be positive for inputs of 3 axes", attribute);
  return swap_axes(reshape(x, Ints{0, 0, heads, -1}), 1, 2);
}

// Undoes split_heads(), to match the node's first input.
Term join_heads(const Call& call, Term x) {
  return call.input(0).rank() == 4 ? x : reshape(swap_axes(x, 1, 2), Ints{0, 0, -1});
}

// Grouped-query attention: repeats each head of `x` for the query heads that share it.
Term repeat_heads(Term x, Term queries) {
  if (x.type().dim(1) == queries.type().dim(1)) return x;
  const Term heads = extent(queries, 1);
  return gather(x, count_to(heads) / (heads / extent(x, 1)), 1);
}

// The node's mask as numbers to add. Keys beyond its end are masked.
Term additive_mask(Term mask, Term keys) {
  mask = mask.dtype() == DType::kBool ? where(mask, keys.like(0), keys.like(kMasked))
                                      : cast(mask, keys.dtype());
  if (mask.rank() == 0 || mask.type().dim(-1) == keys.type().dim(2)) return mask;
  const Term pads =
      concat({mask.ints(Ints(2 * mask.rank() - 1, 0)), extent(keys, 2) - extent(mask, -1)});
  return emit(ops::Pad{}, {mask, pads, keys.like(kMasked)});
}

// Returns the bias that masks the scores, or no term if nothing is masked.
Term attention_bias(Call& call, Term queries, Term keys) {
  Term bias = call.optional(3) ? additive_mask(call.input(3), keys) : Term();
  const auto forbid = [&](Term condition) {
    bias = where(condition, keys.like(kMasked), bias ? bias : keys.like(0));
  };
  const Term key = count_to(extent(keys, 2));
  Term query = unsqueeze(count_to(extent(queries, 2)), {1});
  if (call.optional(4)) query = query + extent(call.input(4), 2);
  if (call.optional(6)) {
    const Term lengths = reshape(call.input(6), Ints{-1, 1, 1, 1});
    query = query + (lengths - extent(queries, 2));
    forbid(less(lengths - 1, key));
  }
  if (call.attributes.get<bool>("is_causal", false)) forbid(less(query, key));
  const auto left = call.attributes.get<int64_t>("left_window_size", -1);
  const auto right = call.attributes.get<int64_t>("right_window_size", -1);
  if (left >= 0) forbid(less(key.ints({left}), query - key));
  if (right >= 0) forbid(less(key.ints({right}), key - query));
  return bias;
}

Term scaled_scores(Call& call, Term queries, Term keys) {
  const Term scores = matmul(queries, swap_axes(keys, 2, 3));
  if (const auto scale = call.attributes.find<float>("scale")) return scores * *scale;
  return scores / emit(ops::Sqrt{}, {cast(extent(queries, 3), scores.dtype())});
}

Terms attention(Call& call) {
  const Term queries = widened(split_heads(call, 0, "q_num_heads"));
  Term keys = split_heads(call, 1, "kv_num_heads");
  Term values = split_heads(call, 2, "kv_num_heads");
  if (call.optional(4) || call.optional(5)) {
    keys = concat({call.input(4), keys}, 2);
    values = concat({call.input(5), values}, 2);
  }
  const Term wide_keys = repeat_heads(widened(keys), queries);
  const Term scores = scaled_scores(call, queries, wide_keys);
  const auto cap = call.attributes.get<float>("softcap", 0);
  const Term capped = cap > 0 ? emit(ops::Tanh{}, {scores / cap}) * cap : scores;
  const Term bias = attention_bias(call, queries, wide_keys);
  const Term biased = bias ? capped + bias : capped;

  call.attributes.ignore({"softmax_precision"});  // It is at least float32 anyway.
  Term weights = emit(ops::Softmax{}, {biased});
  if (bias && bias.rank() > 0 && (call.optional(3) || call.optional(6) || call.opset >= 25)) {
    // A query that may see no key gives zeros.
    const Term fully_masked =
        equal(emit(ops::ReduceMax{}, {bias, bias.ints({-1})}), bias.like(kMasked));
    const Tensor* known = fully_masked.constant();
    if (known == nullptr || std::ranges::count(known->values<bool>(), true) > 0) {
      weights = where(fully_masked, weights.like(0), weights);
    }
  }
  const Term y = matmul(weights, repeat_heads(cast(values, weights.dtype()), queries));

  const Terms stages = {scores, capped, biased, weights};
  const auto stage = call.attributes.get<int64_t>("qk_matmul_output_mode", 0);
  if (stage < 0 || stage >= std::ssize(stages)) {
    unsupported("qk_matmul_output_mode {} is not supported", stage);
  }
  const DType dtype = call.input(0).dtype();
  return {cast(join_heads(call, y), dtype), keys, values, cast(stages[stage], dtype)};
}

// One token of linear attention: (state, q, k, v, decay?, beta?) -> state, output, state?
// `operands` are what the scan is given; tokens lie along their second axis.
Subgraph linear_attention_step(const Terms& operands, bool gated, bool delta, bool with_states) {
  Graph graph;
  Builder builder(graph);
  Terms inputs;
  for (const Term operand : operands) {
    TensorType type = operand.type();
    if (!inputs.empty() && type.dims) type.dims->erase(type.dims->begin() + 1);
    inputs.push_back({&builder, graph.add_input("step_input", type)});
  }
  Term state = gated ? inputs[0] * unsqueeze(inputs[4], {3}) : inputs[0];
  const Term key = repeat_heads(inputs[2], state);
  Term update = unsqueeze(inputs[3], {2});
  if (delta) update = (update - matmul(unsqueeze(key, {2}), state)) * unsqueeze(inputs.back(), {3});
  state = state + unsqueeze(key, {3}) * update;
  const Term output = matmul(unsqueeze(inputs[1], {2}), repeat_heads(state, inputs[1]));
  graph.add_output("state", state.id);
  graph.add_output("step_output", output.id);
  if (with_states) graph.add_output("states", state.id);
  return std::make_shared<const Graph>(std::move(graph));
}

Terms linear_attention(Call& call) {
  call.attributes.ignore({"chunk_size"});  // A hint on speed.
  const auto rule = call.attributes.get<std::string>("update_rule", "gated_delta");
  const bool gated = rule == "gated" || rule == "gated_delta";
  const bool delta = rule == "delta" || rule == "gated_delta";
  if (!gated && !delta && rule != "linear") unsupported("update_rule '{}' is not supported", rule);
  const auto query_heads = call.attributes.get<int64_t>("q_num_heads");
  const auto key_heads = call.attributes.get<int64_t>("kv_num_heads");
  const auto stated = call.attributes.get<int64_t>("v_num_heads", 0);
  const int64_t value_heads = stated == 0 ? key_heads : stated;
  if (std::min({query_heads, key_heads, value_heads}) < 1) fail("it must have at least one head");
  const auto by_head = [&](size_t input, int64_t heads) {
    const Term x = cast(call.input(input), DType::kFloat32);
    return reshape(x, concat({x.ints({0, 0, heads}), extent(x, 2) / x.ints({heads})}));
  };
  Term q = by_head(0, query_heads);
  const Term k = by_head(1, key_heads);
  const Term v = by_head(2, value_heads);
  if (stated != 0) q = gather(q, count_to(extent(v, 2)) / (extent(v, 2) / extent(q, 2)), 2);
  const auto scale = call.attributes.get<float>("scale", 0);
  q = scale != 0 ? q * scale : q / emit(ops::Sqrt{}, {cast(extent(q, 3), q.dtype())});
  const Term past = call.optional(3)
                        ? call.input(3)
                        : filled(concat({extent(v, 0), extent(v, 2), extent(k, 3), extent(v, 3)}),
                                 0, call.input(0).dtype());
  Terms operands = {cast(past, DType::kFloat32), q, k, v};
  if (gated) operands.push_back(emit(ops::Exp{}, {by_head(4, value_heads)}));
  if (delta) operands.push_back(unsqueeze(cast(call.input(5), DType::kFloat32), {3}));

  const size_t stacked = call.output_count > 2 ? 2 : 1;
  const ops::Scan scan{.body = linear_attention_step(operands, gated, delta, stacked == 2),
                       .num_scan_inputs = std::ssize(operands) - 1,
                       .scan_input_axes = Ints(operands.size() - 1, 1),
                       .scan_output_axes = Ints(stacked, 1)};
  const ValueIds results = call.builder.add(scan, ids_of(operands), 1 + stacked);
  const auto result = [&](size_t index, Term like) {
    return cast({&call.builder, results[index]}, like.dtype());
  };
  const Term packed = concat({q.ints({0, 0}), extent(q, 2) * extent(v, 3)});
  return {reshape(result(1, call.input(0)), packed), result(0, past),
          stacked == 2 ? result(2, past) : Term()};
}

Terms rotary_embedding(Call& call) {
  const Term x = split_heads(call, 0, "num_heads");
  const auto table = [&](size_t input) {
    return unsqueeze(
        call.optional(3) ? gather(call.input(input), call.input(3)) : call.input(input), {1});
  };
  const Term cosine = table(1);
  const Term sine = table(2);
  const auto given = call.attributes.get<int64_t>("rotary_embedding_dim", 0);
  const Term end = given == 0 ? extent(x, 3) : x.ints({given});
  const bool interleaved = call.attributes.get<bool>("interleaved", false);
  const Term first = slice(x, 3, x.ints({0}), interleaved ? end : end / 2, interleaved ? 2 : 1);
  const Term second = slice(x, 3, interleaved ? x.ints({1}) : end / 2, end, interleaved ? 2 : 1);
  const Term real = first * cosine - second * sine;
  const Term imaginary = first * sine + second * cosine;
  Term y = interleaved ? reshape(concat({unsqueeze(real, {4}), unsqueeze(imaginary, {4})}, 4),
                                 Ints{0, 0, 0, -1})
                       : concat({real, imaginary}, 3);
  if (given != 0) y = concat({y, slice(x, 3, given, kToEnd)}, 3);
  return {join_heads(call, y)};
}

Terms tensor_scatter(Call& call) {
  const Term cache = call.input(0);
  const Term update = call.input(1);
  const int64_t axis = normalize_axis(call.attributes.get<int64_t>("axis", -2), cache.rank());
  Term indices = along_axis(count_to(extent(update, axis)), axis, cache.rank());
  if (call.optional(2)) indices = indices + along_axis(call.input(2), 0, cache.rank());
  const auto mode = call.attributes.get<std::string>("mode", "linear");
  if (mode == "circular") {
    indices = modulo(indices, extent(cache, axis));
  } else if (mode != "linear") {
    unsupported("mode '{}' is not supported", mode);
  }
  return {emit(ops::ScatterElements{axis}, {cache, expand(indices, shape_of(update)), update})};
}

}  // namespace

ImportRules attention_rules() {
  return {{"Attention", {attention, 7, "MatMul, Softmax and MatMul"}},
          {"LinearAttention", {linear_attention, 6, "Scan"}},
          {"RotaryEmbedding", {rotary_embedding, 4, "Slice, arithmetic and Concat"}},
          {"TensorScatter", {tensor_scatter, 3, "ScatterElements"}}};
}

}  // namespace octavo::onnx
