#include "quant/embeddings/embedding_tables.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/dtype.h"
#include "base/error.h"
#include "compile/compile.h"
#include "ir/rewriter.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/tensor/indexing.h"
#include "quant/targets/target_profile.h"
#include "quant/weights/weights.h"
#include "runtime/request.h"

namespace octavo {
namespace {

constexpr int64_t kMinElements = int64_t{1} << 16;
constexpr int64_t kMinWidth = 8;
constexpr int64_t kTrials = 16;

// INT8 layers leave a network at 20 to 30 dB, so this adds at most a tenth to its noise.
constexpr double kMinSqnrDb = 40;

using quant::Precision;
using Tensors = std::vector<Tensor>;

// Returns each table with the names of the nodes that read it.
std::map<ValueId, Strings> find_tables(const Graph& graph) {
  std::map<ValueId, Strings> tables;
  for (const Node& node : graph.nodes()) {
    const auto* gather = node.op.as<ops::Gather>();
    const Tensor* table = gather != nullptr ? graph.constant(node.inputs[0]) : nullptr;
    if (table != nullptr && gather->axis == 0 && table->dtype() == DType::kFloat32 &&
        table->rank() == 2 && table->size() >= kMinElements && table->shape()[1] >= kMinWidth)
      tables[node.inputs[0]].push_back(node.name);
  }
  std::erase_if(tables, [&](const auto& entry) {
    return std::ssize(entry.second) != graph.value(entry.first).uses;
  });
  return tables;
}

// Returns the widest precision that is chosen for any of the table's readers.
Precision precision_for(const Tensor& table, const Strings& readers,
                        const quant::Choices& choices) {
  if (!fits_float16(table)) return Precision::kFloat32;
  Precision precision = Precision::kInt8;
  for (const std::string& name : readers)
    precision = std::max(precision, choices.layer(name).precision);
  return precision;
}

void store_as_fp16(Graph& graph, ValueId table) {
  const Tensor fp16 = cast(*graph.constant(table), DType::kFloat16);
  const std::string name = graph.value(table).name + "_half";
  rewrite(graph, [&](Rewriter& r, const Node& node) -> ValueIds {
    if (node.input(0) != table) return {};
    const ValueId rows = r.add(node.op, {graph.add_constant(fp16, name), node.inputs[1]});
    r.set_node_name(node.name + "_cast");
    return {r.add(ops::Cast{DType::kFloat32}, {rows})};
  });
}

// Only the rows that are looked up are dequantized.
Graph with_int8_table(Graph graph, ValueId table) {
  const std::string name = graph.value(table).name;
  const int64_t rows = graph.constant(table)->shape()[0];
  const Rounded rounded = round_rows(*graph.constant(table), rows, weight_spec(Precision::kInt8));
  const Tensor column = Tensor::of({rows, 1}, rounded.scales);
  rewrite(graph, [&](Rewriter& r, const Node& node) -> ValueIds {
    if (node.input(0) != table) return {};
    const ValueId integers = graph.add_constant(rounded.integers, name + "_quantized");
    const ValueId scales = graph.add_constant(column, name + "_scale");
    const auto add = [&](const char* suffix, Op op, ValueIds inputs) {
      r.set_node_name(node.name + suffix);
      return r.add(std::move(op), std::move(inputs));
    };
    const ValueId gathered = add("", node.op, {integers, node.inputs[1]});
    const ValueId wide = add("_cast", ops::Cast{DType::kFloat32}, {gathered});
    const ValueId row_scales = add("_scales", node.op, {scales, node.inputs[1]});
    return {add("_dequantize", ops::Mul{}, {wide, row_scales})};
  });
  return graph;
}

std::vector<Tensors> trial_outputs(const Graph& graph, const Samples& samples,
                                   const QuantizerOptions& options) {
  Request request(compile(graph, options.isa), options.threads);
  std::vector<Tensors> outputs;
  for (int64_t i = 0; i < std::min(samples.count, kTrials); ++i)
    outputs.push_back(at_place(samples.name(i), [&] { return request.run(samples.inputs(i)); }));
  return outputs;
}

// An output whose shape changes counts as all noise.
double worst_sqnr_db(const std::vector<Tensors>& actual, const std::vector<Tensors>& expected) {
  double worst = INFINITY;
  for (size_t output = 0; output < expected[0].size(); ++output) {
    double signal = 0;
    double noise = 0;
    for (size_t i = 0; i < expected.size(); ++i) {
      if (actual[i][output].shape() != expected[i][output].shape()) return 0;
      const std::vector<double> found = to_doubles(actual[i][output]);
      const std::vector<double> wanted = to_doubles(expected[i][output]);
      for (size_t k = 0; k < wanted.size(); ++k) {
        if (!std::isfinite(wanted[k])) continue;
        signal += wanted[k] * wanted[k];
        noise += (found[k] - wanted[k]) * (found[k] - wanted[k]);
      }
    }
    if (std::isnan(noise)) return 0;
    if (noise > 0) worst = std::min(worst, 10 * std::log10(signal / noise));
  }
  return worst;
}

}  // namespace

Strings table_readers(const Graph& graph) {
  Strings names;
  for (const auto& entry : find_tables(graph))
    names.insert(names.end(), entry.second.begin(), entry.second.end());
  return names;
}

Strings quantize_embedding_tables(Graph& graph, const quant::Choices& choices,
                                  const Samples& samples, const QuantizerOptions& options) {
  const std::map<ValueId, Strings> readers = find_tables(graph);
  ValueIds tables;
  for (const auto& entry : readers) tables.push_back(entry.first);
  std::ranges::stable_sort(tables, std::greater(),
                           [&](ValueId id) { return graph.constant(id)->size(); });
  std::vector<Tensors> expected;
  Strings notes;
  for (const ValueId table : tables) {
    const std::string start = fmt::format("The table of '{}' ", readers.at(table)[0]);
    const Precision precision = precision_for(*graph.constant(table), readers.at(table), choices);
    if (precision == Precision::kFloat32) {
      notes.push_back(start + "stays in float: it is ignored, or has huge values.");
    } else if (precision != Precision::kInt8) {
      store_as_fp16(graph, table);
      notes.push_back(start + "is stored as float16.");
    } else if (const auto& profile = profile_of(choices.target); !profile.has_int8_tables) {
      notes.push_back(fmt::format("{}stays in float: {} takes int8 only behind quantizers.", start,
                                  profile.title));
    } else if (samples.count == 0) {
      notes.push_back(start + "stays in float: there are no samples to try INT8 on.");
    } else {
      if (expected.empty()) expected = trial_outputs(graph, samples, options);
      Graph candidate = with_int8_table(graph, table);
      const double found = worst_sqnr_db(trial_outputs(candidate, samples, options), expected);
      if (found >= kMinSqnrDb) graph = std::move(candidate);
      notes.push_back(start + (found >= kMinSqnrDb
                                   ? "is stored as INT8."
                                   : fmt::format("stays in float: as INT8 it would take an output "
                                                 "down to {:.1f} dB.",
                                                 found)));
    }
  }
  return notes;
}

}  // namespace octavo
