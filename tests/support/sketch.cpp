#include "support/sketch.h"

#include <algorithm>

#include "interp/interpreter.h"
#include "ir/print.h"
#include "ir/verify.h"
#include "ops/nn/convolution.h"
#include "ops/nn/quantization.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/shape.h"
#include "support/checks.h"

namespace octavo::testing {
namespace {

// Passes reorder float32 arithmetic, each step of which rounds by 6e-8; the graphs are shallow.
constexpr double kRounding = 5e-6;

}  // namespace

ValueId Sketch::input(Dims dims, DType dtype) {
  const std::string name(1, static_cast<char>('x' + graph.inputs().size()));
  return graph.add_input(name, {dtype, std::move(dims)});
}

ValueId Sketch::random(const Shape& shape, double low, double high, DType dtype) {
  return graph.add_constant(random_tensor(shape, ++seed_, low, high, dtype));
}

ValueId Sketch::quantized(const Shape& shape, int64_t axis) {
  return (*this)(ops::DequantizeLinear{.axis = axis},
                 {random(shape, -128, 127, DType::kInt8), random({shape[axis]}, 0.001, 0.01),
                  random({shape[axis]}, -3, 3, DType::kInt8)});
}

ValueId Sketch::transpose(ValueId x, Ints perm) {
  return (*this)(ops::Transpose{std::move(perm)}, {x});
}

ValueId Sketch::reshape(ValueId x, const Ints& target) {
  return (*this)(ops::Reshape{}, {x, ints(target)});
}

ValueId Sketch::conv(ValueId x, int64_t channels) {
  return (*this)(ops::Conv{{.pads = {1, 1, 1, 1}}},
                 {x, random({channels, graph.type(x).dim(1).value(), 3, 3}), random({channels})});
}

std::string Sketch::after(const ValueIds& outputs, void (*pass)(Graph&)) {
  Graph original = graph;
  for (const ValueId output : outputs)
    original.add_output("out" + std::to_string(original.outputs().size()), output);
  original.metadata["key"] = "value";
  result_ = original;
  pass(result_);
  verify(result_);
  EXPECT_EQ(result_.metadata, original.metadata);
  const std::vector<Tensor> inputs = random_inputs(original);
  const std::vector<Tensor> expected = interpret(original, inputs);
  const std::vector<Tensor> actual = interpret(result_, inputs);
  for (size_t i = 0; i < expected.size(); ++i) {
    EXPECT_EQ(result_.outputs().at(i).name, original.outputs()[i].name);
    EXPECT_TRUE(near(actual.at(i), expected[i], kRounding)) << to_text(original) << "became\n"
                                                            << text();
  }
  return op_names(result_);
}

std::string Sketch::text() const { return to_text(result_); }

std::vector<Tensor> random_inputs(const Graph& graph) {
  std::vector<Tensor> inputs;
  Dims symbols;
  for (const Port& port : graph.inputs()) {
    const TensorType& type = graph.type(port.value);
    Shape shape;
    for (const Dim dim : *type.dims) {
      if (!dim.known() && std::ranges::count(symbols, dim) == 0) symbols.push_back(dim);
      shape.push_back(dim.known() ? dim.value()
                                  : 2 + (std::ranges::find(symbols, dim) - symbols.begin()));
    }
    inputs.push_back(random_tensor(shape, 100 + inputs.size(), -4, 4, type.dtype));
  }
  return inputs;
}

}  // namespace octavo::testing
