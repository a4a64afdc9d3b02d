// The reference implementation of Einsum, which ops/nn/matrix.h declares.
#include <algorithm>
#include <map>
#include <utility>

#include "base/dtype.h"
#include "base/error.h"
#include "base/text.h"
#include "ops/nn/matrix.h"
#include "ops/operands.h"

namespace octavo::ops {
namespace {

// A label is a letter, or -1, -2, ... for the axes under an ellipsis, counted from the last.
using Labels = Ints;

struct Equation {
  std::vector<Labels> inputs;
  Labels output;
  std::map<int64_t, Dim> extents;
};

Labels parse_term(std::string_view term, int64_t ellipsis_rank) {
  Labels labels;
  const size_t ellipsis = term.find("...");
  for (size_t i = 0; i < term.size(); ++i) {
    const char letter = term[i];
    if (i == ellipsis) {
      for (int64_t label = -ellipsis_rank; label < 0; ++label) labels.push_back(label);
      i += 2;
    } else if ((letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z')) {
      labels.push_back(letter);
    } else {
      fail("the term '{}' of the equation may hold only letters and one ellipsis", term);
    }
  }
  return labels;
}

void add_operand(Equation& equation, std::string_view term, const TensorType& type) {
  const int64_t letters = std::ssize(parse_term(term, 0));
  const Labels labels = parse_term(term, type.has_rank() ? type.rank() - letters : 0);
  if (type.has_rank() && std::ssize(labels) != type.rank()) {
    fail("the term '{}' of the equation does not fit {}", term, to_string(type));
  }
  for (int64_t axis = 0; axis < std::ssize(labels); ++axis) {
    Dim& extent = equation.extents.try_emplace(labels[axis], 1).first->second;
    extent = broadcast({extent}, {type.dim(axis)})[0];
  }
  equation.inputs.push_back(labels);
}

// Without an arrow: the ellipsis, then the letters that appear once, in order.
Labels implicit_output(const Equation& equation) {
  Labels output;
  for (const auto& [label, extent] : equation.extents) {
    int64_t count = 0;
    for (const Labels& labels : equation.inputs) count += std::ranges::count(labels, label);
    if (label < 0 || count == 1) output.push_back(label);
  }
  return output;
}

Equation parse(std::string text, const std::vector<TensorType>& types) {
  std::erase(text, ' ');
  const size_t arrow = text.find("->");
  const std::vector<std::string_view> terms = split(std::string_view(text).substr(0, arrow), ',');
  if (terms.size() != types.size()) {
    fail("the equation '{}' has {} terms, but there are {} inputs", text, terms.size(),
         types.size());
  }
  Equation equation;
  for (size_t i = 0; i < terms.size(); ++i) add_operand(equation, terms[i], types[i]);
  if (arrow == std::string::npos) {
    equation.output = implicit_output(equation);
    return equation;
  }
  const int64_t ellipsis_rank = equation.extents.empty() ? 0 : -equation.extents.begin()->first;
  equation.output = parse_term(std::string_view(text).substr(arrow + 2), ellipsis_rank);
  for (const int64_t label : equation.output) {
    if (!equation.extents.contains(label) || std::ranges::count(equation.output, label) > 1) {
      fail("the output of the equation '{}' repeats a letter, or has one that no input has", text);
    }
  }
  return equation;
}

// The stride in a tensor for each of `all` labels.
Ints label_strides(const Labels& all, const Labels& labels, const Shape& shape) {
  const Ints own = broadcast_strides(shape, shape);
  Ints strides(all.size());
  for (size_t axis = 0; axis < labels.size(); ++axis) {
    strides[std::ranges::find(all, labels[axis]) - all.begin()] += own[axis];
  }
  return strides;
}

// Sums products over every value of every label. The last of `strides` is the output's.
template <class T>
std::vector<T> contract(const std::vector<std::vector<T>>& operands,
                        const std::vector<Ints>& strides, Shape extents, int64_t output_size) {
  std::vector<T> y(output_size);
  if (element_count(extents) == 0) return y;
  const int64_t inner = std::exchange(extents.back(), 1);
  Ints index(extents.size());
  std::vector<T> products;
  do {
    products.assign(inner, 1);
    for (size_t i = 0; i < strides.size(); ++i) {
      int64_t start = 0;
      for (size_t axis = 0; axis < index.size(); ++axis) start += index[axis] * strides[i][axis];
      const int64_t step = strides[i].back();
      if (i < operands.size()) {
        for (int64_t j = 0; j < inner; ++j) products[j] *= operands[i][start + j * step];
      } else {
        for (int64_t j = 0; j < inner; ++j) y[start + j * step] += products[j];
      }
    }
  } while (next_index(index, extents));
  return y;
}

}  // namespace

void Einsum::infer(InferContext& c) const {
  c.expect_inputs(1, c.input_count());
  std::vector<TensorType> types;
  for (size_t i = 0; i < c.input_count(); ++i) {
    types.push_back(c.type(i));
    expect_same_dtype(c, i, 0);
  }
  const Equation parsed = parse(equation, types);
  TensorType y{types[0].dtype, std::nullopt};
  if (equation.find('.') == std::string::npos ||
      std::ranges::all_of(types, &TensorType::has_rank)) {
    y.dims.emplace();
    for (const int64_t label : parsed.output) y.dims->push_back(parsed.extents.at(label));
  }
  c.set(0, y);
}

void Einsum::run(RunContext& c) const {
  std::vector<TensorType> types;
  for (size_t i = 0; i < c.input_count(); ++i) types.push_back(type_of(c.input(i)));
  const Equation parsed = parse(equation, types);
  // A dummy label, so that an equation of scalars has a loop too.
  Labels all = {0};
  Shape extents = {1};
  for (const auto& [label, extent] : parsed.extents) {
    all.push_back(label);
    extents.push_back(extent.value());
  }
  std::vector<Ints> strides;
  for (size_t i = 0; i < types.size(); ++i) {
    strides.push_back(label_strides(all, parsed.inputs[i], c.input(i).shape()));
  }
  strides.push_back(label_strides(all, parsed.output, c.output_shape(0)));
  const int64_t size = element_count(c.output_shape(0));

  if (is_float(types[0].dtype)) {
    std::vector<std::vector<double>> operands;
    for (size_t i = 0; i < types.size(); ++i) operands.push_back(to_doubles(c.input(i)));
    return c.set_doubles(0, contract(operands, strides, extents, size));
  }
  std::vector<std::vector<uint64_t>> operands;  // Unsigned, so that they may wrap.
  for (size_t i = 0; i < types.size(); ++i) {
    const Ints values = to_ints(c.input(i));
    operands.emplace_back(values.begin(), values.end());
  }
  const std::vector<uint64_t> y = contract(operands, strides, extents, size);
  c.set_ints(0, Ints(y.begin(), y.end()));
}

}  // namespace octavo::ops
