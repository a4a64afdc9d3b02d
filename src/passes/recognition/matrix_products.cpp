// Writing every matrix product as MatMul.
#include <algorithm>

#include "base/dtype.h"
#include "ops/elementwise/binary.h"
#include "ops/nn/matrix.h"
#include "passes/folding/weights.h"
#include "passes/match.h"
#include "passes/rules.h"
#include "passes/views.h"

namespace octavo::passes {
namespace {

ValueId times(Rewriter& r, ValueId x, double factor) {
  return factor == 1 ? x : r.add(ops::Mul{}, {x, r.scalar(factor, r.type(x).dtype)});
}

ValueId from_gemm(Rewriter& r, const Node& node, const ops::Gemm& gemm) {
  if (!is_float(r.type(node.output()).dtype) && (gemm.alpha != 1 || gemm.beta != 1)) return {};
  const ValueId a = gemm.transA ? transpose(r, node.input(0), {1, 0}) : node.input(0);
  const ValueId b = gemm.transB ? transpose(r, node.input(1), {1, 0}) : node.input(1);
  const ValueId product = times(r, r.add(ops::MatMul{}, {a, b}), gemm.alpha);
  if (!node.input(2) || gemm.beta == 0) return product;
  return r.add(ops::Add{}, {product, times(r, node.input(2), gemm.beta)});
}

// An operand or the result of an Einsum, with one label for each axis.
struct Labelled {
  bool has(char label) const { return labels.find(label) != std::string::npos; }

  // The index of each label of `wanted`.
  Ints places(const std::string& wanted) const {
    Ints axes;
    for (const char label : wanted) axes.push_back(static_cast<int64_t>(labels.find(label)));
    return axes;
  }

  Dims dims_of(const std::string& wanted) const { return permuted(dims, places(wanted)); }

  std::string labels;
  Dims dims;
};

// The axes of an ellipsis get digits for labels, counted from its end. Nothing if a label repeats.
std::optional<Labelled> label_axes(std::string_view term, const TensorType& type) {
  if (!type.has_rank()) return std::nullopt;
  std::string labels(term);
  std::erase(labels, ' ');
  if (const size_t dots = labels.find("..."); dots != std::string::npos) {
    const int64_t count = type.rank() - (std::ssize(labels) - 3);
    if (count < 0 || count > 10) return std::nullopt;
    labels.replace(dots, 3, std::string_view("9876543210").substr(10 - count));
  }
  const auto repeats = [&](char label) { return std::ranges::count(labels, label) > 1; };
  if (std::ssize(labels) != type.rank() || std::ranges::any_of(labels, repeats)) return {};
  return Labelled{labels, *type.dims};
}

// The labels of a product [batch, rows, inner] x [batch, inner, columns].
struct Roles {
  std::string batch, rows, inner, columns;
};

std::optional<Roles> find_roles(const Labelled& a, const Labelled& b, const Labelled& result) {
  Roles roles;
  for (const char label : a.labels) {
    (!result.has(label) ? roles.inner : b.has(label) ? roles.batch : roles.rows) += label;
  }
  for (const char label : b.labels) {
    if (result.has(label) && !a.has(label)) roles.columns += label;
  }
  const auto in_b = [&](char label) { return b.has(label); };
  if (roles.inner.empty() || !std::ranges::all_of(roles.inner, in_b) ||
      b.labels.size() != roles.batch.size() + roles.inner.size() + roles.columns.size()) {
    return std::nullopt;
  }
  // Einsum would broadcast an inner axis of 1, and MatMul does not.
  for (const char label : roles.inner) {
    if ((a.dims_of({label})[0] == 1) != (b.dims_of({label})[0] == 1)) return std::nullopt;
  }
  return roles;
}

// Arranges an operand as [batch..., first, second], each of the two groups merged into one axis.
ValueId as_matrices(Rewriter& r, ValueId x, const Labelled& own, const std::string& batch,
                    const std::string& first, const std::string& second) {
  Dims dims = own.dims_of(batch);
  for (const std::string& group : {first, second}) {
    dims.emplace_back(1);
    for (const Dim dim : own.dims_of(group)) dims.back() = dims.back() * dim;
  }
  return reshape(r, transpose(r, x, own.places(batch + first + second)), dims);
}

ValueId from_einsum(Rewriter& r, const Node& node, std::string_view equation) {
  const size_t comma = equation.find(',');
  const size_t arrow = equation.find("->");
  if (node.inputs.size() != 2 || comma == std::string::npos) return {};
  const auto a = label_axes(equation.substr(0, comma), r.type(node.input(0)));
  const auto b = label_axes(equation.substr(comma + 1, arrow - comma - 1), r.type(node.input(1)));
  if (!a || !b) return {};
  // Without an arrow, the result has the ellipsis and then the labels that appear once, in order.
  std::string implicit = a->labels + b->labels;
  std::erase_if(implicit,
                [&](char label) { return label <= '9' || (a->has(label) && b->has(label)); });
  std::ranges::sort(implicit);
  const auto result = label_axes(
      arrow == std::string::npos ? "..." + implicit : std::string(equation.substr(arrow + 2)),
      r.type(node.output()));
  const std::optional<Roles> roles = result ? find_roles(*a, *b, *result) : std::nullopt;
  if (!roles) return {};

  // If the second operand is a single matrix, all row axes but the last can stay batch axes.
  const size_t kept = roles->batch.empty() && !roles->rows.empty() ? roles->rows.size() - 1 : 0;
  const ValueId left = as_matrices(r, node.input(0), *a, roles->batch + roles->rows.substr(0, kept),
                                   roles->rows.substr(kept), roles->inner);
  const ValueId right =
      as_matrices(r, node.input(1), *b, roles->batch, roles->inner, roles->columns);
  if (!left || !right) return {};
  const ValueId product = r.add(ops::MatMul{}, {left, right});
  Labelled made{roles->batch + roles->rows + roles->columns, *r.type(product).dims};
  made.dims.resize(roles->batch.size());
  for (const Dim dim : a->dims_of(roles->rows)) made.dims.push_back(dim);
  for (const Dim dim : b->dims_of(roles->columns)) made.dims.push_back(dim);
  const ValueId unmerged = reshape(r, product, made.dims);
  return unmerged ? transpose(r, unmerged, made.places(result->labels)) : ValueId();
}

// Attention scales its scores, its queries or both its operands; here it is always the scores.
ValueId scale_after_product(Rewriter& r, const Node& node) {
  if (r.type(node.output()).dtype != DType::kFloat32) return {};
  ValueIds operands = node.inputs;
  double factor = 1;
  for (ValueId& operand : operands) {
    if (is_weight(r.graph(), operand)) return {};
    const Node* scaling = r.sole_producer<ops::Mul, ops::Div>(operand);
    const auto scalar = scaling != nullptr ? scalar_operand(r.graph(), *scaling, 1) : std::nullopt;
    // An extreme factor may be what keeps the sums finite.
    if (!scalar || !(*scalar > 1e-4 && *scalar < 1e4)) continue;
    factor *= scaling->op.is<ops::Mul>() ? *scalar : 1 / *scalar;
    operand = scaling->input(0);
  }
  return operands == node.inputs ? ValueId() : times(r, r.add(node.op, operands), factor);
}

}  // namespace

ValueIds canonicalize_matrix_product(Rewriter& r, const Node& node) {
  if (const auto* gemm = node.op.as<ops::Gemm>()) return replacement(from_gemm(r, node, *gemm));
  if (const auto* einsum = node.op.as<ops::Einsum>())
    return replacement(from_einsum(r, node, einsum->equation));
  return node.op.is<ops::MatMul>() ? replacement(scale_after_product(r, node)) : ValueIds();
}

}  // namespace octavo::passes
