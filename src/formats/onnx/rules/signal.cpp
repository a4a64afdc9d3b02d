// Fourier transforms and their windows. A transform is a product with a matrix of sines and
// cosines, which suits the short frames of audio models.
#include <algorithm>
#include <numbers>

#include "base/dtype.h"
#include "base/error.h"
#include "base/limits.h"
#include "formats/onnx/rules/rules.h"
#include "ops/elementwise/unary.h"

namespace octavo::onnx {
namespace {

constexpr double kTwoPi = 2 * std::numbers::pi;

Term as_extent(Term scalar) { return reshape(cast(scalar, DType::kInt64), Ints{1}); }

DType output_dtype(Call& call) {
  return call.dtype_attribute("output_datatype").value_or(DType::kFloat32);
}

// The window a - b cos(t) + c cos(2t), for t from 0 to 2 pi.
Terms cosine_window(Call& call, double a, double b, double c = 0) {
  const Term size = cast(call.input(0), DType::kFloat32);
  const Term period = call.attributes.get<bool>("periodic", true) ? size : size - 1;
  const Term angle = cast(count_to(call.input(0)), DType::kFloat32) * kTwoPi / period;
  Term window = emit(ops::Cos{}, {angle}) * -b + a;
  if (c != 0) window = window + emit(ops::Cos{}, {angle * 2}) * c;
  return {cast(window, output_dtype(call))};
}

Terms hamming_window(Call& call) {
  if (call.opset < 29) return cosine_window(call, 25.0 / 46, 21.0 / 46);
  return cosine_window(call, call.attributes.get<float>("alpha", 0.54F),
                       call.attributes.get<float>("beta", 0.46F));
}

// The mel filter bank: triangles between whole bins, evenly spaced on the mel scale.
Terms mel_weight_matrix(Call& call) {
  const auto real = [](Term x) { return cast(x, DType::kFloat64); };
  const auto mel = [&](size_t input) {
    return emit(ops::Log{}, {real(call.input(input)) / 700 + 1});
  };
  const Term count = as_extent(call.input(0)) + 2;
  const Term length = as_extent(call.input(1));
  const Term low = mel(3);
  const Term mels = real(count_to(count)) * ((mel(4) - low) / real(count)) + low;
  const Term hertz = (emit(ops::Exp{}, {mels}) - 1) * 700;
  const Term edges = emit(ops::Floor{}, {hertz * real(length + 1) / real(call.input(2))});
  const Term left = slice(edges, 0, 0, -2);
  const Term centre = slice(edges, 0, 1, -1);
  const Term right = slice(edges, 0, 2, kToEnd);
  const Term bin = unsqueeze(real(count_to(length / 2 + 1)), {1});
  const Term one = bin.like(1);
  const Term rising = (bin - centre) / maximum(centre - left, one);
  const Term falling = (centre - bin) / maximum(right - centre, one);
  return {cast(maximum(minimum(rising, falling) + 1, bin.like(0)), output_dtype(call))};
}

struct Transform {
  Term length;
  bool inverse = false;
  bool onesided = false;
};

// Transforms [..., samples, 1 or 2], where the last axis has the real and imaginary parts.
Term fourier(Term signal, const Transform& transform) {
  const Term length = transform.length;
  if (const Tensor* known = length.constant()) {
    limits::kTransformLength.check(std::max<int64_t>(to_ints(*known)[0], 0), "its transform",
                                   "cut it off with `inputs`, and transform the signal beforehand");
  }
  const Dim parts = signal.type().dim(-1);
  if (parts != Dim(1) && parts != Dim(2)) {
    unsupported("its input is {}, but the last axis must be 1 or 2", to_string(signal.type()));
  }
  const bool to_real = transform.inverse && transform.onesided;
  const Term half = length / 2 + 1;
  // Samples beyond the length are dropped, and missing ones are zeros that add nothing.
  const Term x = slice(widened(signal), -2, signal.ints({0}), to_real ? half : length);
  const Term from = unsqueeze(count_to(extent(x, -2)), {1});
  const Term to = count_to(transform.onesided && !to_real ? half : length);
  const Term points = cast(length, x.dtype());
  const Term angle = cast(modulo(from * to, length), x.dtype()) *
                     (x.like(transform.inverse ? kTwoPi : -kTwoPi) / points);
  Term cosine = emit(ops::Cos{}, {angle});
  Term sine = emit(ops::Sin{}, {angle});
  if (transform.inverse) {
    Term weight = x.like(1) / points;
    // Each frequency stands for its mirror image too, unless it is its own.
    if (to_real) weight = where(equal(modulo(from * 2, length), from.like(0)), weight, weight * 2);
    cosine = cosine * weight;
    sine = sine * weight;
  }
  const auto part = [&](int64_t index) { return squeeze(slice(x, -1, index, index + 1), {-1}); };
  Term real = matmul(part(0), cosine);
  Term imaginary = matmul(part(0), sine);
  if (parts == Dim(2)) {
    real = real - matmul(part(1), sine);
    imaginary = imaginary + matmul(part(1), cosine);
  }
  real = unsqueeze(real, {-1});
  return cast(to_real ? real : concat({real, unsqueeze(imaginary, {-1})}, -1), signal.dtype());
}

Terms dft(Call& call) {
  int64_t axis = call.opset < 20 ? call.attributes.get<int64_t>("axis", 1) : -2;
  if (const Term given = call.optional(2)) {
    if (given.constant() == nullptr) unsupported("its axis must be a constant");
    axis = to_ints(*as_extent(given).constant())[0];
  }
  const Term x = swap_axes(call.input(0), axis, -2);
  Transform transform{extent(x, -2), call.attributes.get<bool>("inverse", false),
                      call.attributes.get<bool>("onesided", false)};
  if (call.optional(1)) {
    transform.length = as_extent(call.input(1));
  } else if (transform.inverse && transform.onesided) {
    transform.length = (transform.length - 1) * 2;
  }
  return {swap_axes(fourier(x, transform), axis, -2)};
}

Terms stft(Call& call) {
  const Term signal = call.input(0).rank() == 2 ? unsqueeze(call.input(0), {2}) : call.input(0);
  const Term step = as_extent(call.input(1));
  const Term window = call.optional(2);
  Term length = window ? extent(window, 0) : extent(signal, 1);
  if (call.optional(3)) length = as_extent(call.input(3));
  const Term starts = count_to((extent(signal, 1) - length) / step + 1) * step;
  Term frames = gather(signal, unsqueeze(starts, {1}) + count_to(length), 1);
  if (window) frames = frames * unsqueeze(window, {1});
  return {fourier(frames, {length, false, call.attributes.get<bool>("onesided", true)})};
}

}  // namespace

ImportRules signal_rules() {
  return {
      {"BlackmanWindow",
       {[](Call& call) { return cosine_window(call, 0.42, 0.5, 0.08); }, 1, "Arithmetic"}},
      {"DFT", {dft, 3, "MatMul; up to 8192 points, along a constant axis"}},
      {"HammingWindow", {hamming_window, 1, "Arithmetic"}},
      {"HannWindow", {[](Call& call) { return cosine_window(call, 0.5, 0.5); }, 1, "Arithmetic"}},
      {"MelWeightMatrix", {mel_weight_matrix, 5, "Arithmetic"}},
      {"STFT", {stft, 4, "Gather and MatMul; frames of up to 8192 points"}}};
}

}  // namespace octavo::onnx
