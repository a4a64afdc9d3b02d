// Merges two transposes that have only reshapes between them. Both shapes are cut into common
// factors, over which the two are one transposition. Hybrids of convolutions and transformers have
// such chains wherever they turn feature maps into tokens or windows, and back.
#include <algorithm>

#include "compile/stages.h"
#include "ir/rewriter.h"
#include "passes/match.h"
#include "passes/views.h"

namespace octavo {
namespace {

// A part of one axis in each of two shapes.
struct Factor {
  Dim size;
  int64_t before;
  int64_t after;
};

// Returns the factors in row-major order, or nothing if the two shapes cut across each other.
std::optional<std::vector<Factor>> common_factors(Dims before, Dims after) {
  std::vector<Factor> factors;
  for (int64_t i = 0, j = 0;;) {
    while (i < std::ssize(before) && before[i] == 1) ++i;
    while (j < std::ssize(after) && after[j] == 1) ++j;
    if (i == std::ssize(before) && j == std::ssize(after)) return factors;
    if (i == std::ssize(before) || j == std::ssize(after)) return std::nullopt;
    if (before[i] == after[j]) {
      factors.push_back({before[i], i, j});
      before[i] = after[j] = 1;
      continue;
    }
    if (!before[i].known() || !after[j].known()) return std::nullopt;
    const int64_t size = std::min(before[i].value(), after[j].value());
    if (size == 0 || std::max(before[i].value(), after[j].value()) % size != 0) return std::nullopt;
    factors.push_back({size, i, j});
    before[i] = before[i].value() / size;
    after[j] = after[j].value() / size;
  }
}

ValueIds merge_pair(Rewriter& r, const Node& second) {
  const Graph& graph = r.graph();
  const std::optional<Ints> outer = passes::transpose_perm(graph, &second);
  if (!outer) return {};
  bool is_shared = !r.used_once(second.inputs[0]);
  const Node* first = graph.producer(second.inputs[0]);
  for (; first != nullptr && first->op.is_view(); first = graph.producer(first->inputs[0]))
    is_shared = is_shared || !r.used_once(first->inputs[0]);
  const std::optional<Ints> inner = passes::transpose_perm(graph, first);
  if (!inner) return {};
  const auto factors =
      common_factors(*r.type(first->output()).dims, *r.type(second.inputs[0]).dims);
  if (!factors) return {};

  // The order of the factors in the first one's input, and in the second one's output.
  Ints source = iota(std::ssize(*factors));
  Ints target = source;
  const Ints places = inverse_permutation(*outer);
  std::ranges::stable_sort(source, {}, [&](int64_t f) { return (*inner)[(*factors)[f].before]; });
  std::ranges::stable_sort(target, {}, [&](int64_t f) { return places[(*factors)[f].after]; });
  ValueId x = first->inputs[0];
  if (source != target) {
    Dims dims;
    for (const int64_t f : source) dims.push_back((*factors)[f].size);
    x = is_shared ? ValueId() : passes::reshape(r, x, dims);
    if (!x) return {};
    x = passes::transpose(r, x, permuted(inverse_permutation(source), target));
  }
  const Dims result = *r.type(second.output()).dims;
  return passes::replacement(passes::reshape(r, x, result));
}

}  // namespace

void merge_transposes(Graph& graph) { rewrite(graph, merge_pair); }

}  // namespace octavo
