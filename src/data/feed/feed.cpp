#include "data/feed/feed.h"

#include <algorithm>
#include <cmath>

#include "base/dtype.h"
#include "base/error.h"
#include "base/text.h"
#include "data/labels/labels.h"

namespace octavo {
namespace {

std::string describe(const Shape& shape) {
  std::vector<std::string> extents;
  for (const int64_t extent : shape) extents.push_back(extent < 0 ? "?" : std::to_string(extent));
  return "[" + join(extents, ",") + "]";
}

bool fits(const Shape& shape, const Shape& wanted) {
  return std::ranges::equal(shape, wanted,
                            [](int64_t have, int64_t want) { return want < 0 || have == want; });
}

// The target's shape for one sample.
Shape batch_of_one(Shape shape) {
  if (!shape.empty()) shape[0] = 1;
  return shape;
}

Shape fitting_shape(const Shape& shape, const FeedTarget& target) {
  if (target.any_rank || fits(shape, target.shape)) return shape;
  const Shape single = batch_of_one(target.shape);
  Shape batched = shape;
  batched.insert(batched.begin(), 1);
  if (fits(batched, single)) return batched;
  // Adding or removing an axis of extent 1 moves no element.
  if (const Shape kept = squeezed(shape); fits(kept, squeezed(single))) {
    Shape result = single;
    size_t next = 0;
    for (int64_t& extent : result) extent = extent == 1 ? 1 : kept[next++];
    return result;
  }
  if (shape.size() == single.size() && !shape.empty() && fits(batch_of_one(shape), single)) {
    fail("it takes shape {}, but the sample's is {}; for a batch of that size give `batch={}`",
         describe(target.shape), describe(shape), shape[0]);
  }
  const bool permuted = std::ranges::is_permutation(squeezed(shape), squeezed(single));
  fail("it takes shape {}, but the sample's is {}; {}", describe(target.shape), describe(shape),
       permuted ? "transpose the array to the model's layout"
                : "arrays must be shaped as the model takes them");
}

// The shape in which `count` elements fill the target: as one sample, or else as a fixed batch.
Shape filled_shape(int64_t count, const FeedTarget& target) {
  if (target.any_rank) return {count};
  for (Shape shape : {batch_of_one(target.shape), target.shape}) {
    const auto dynamic = std::ranges::find(shape, -1);
    if (std::ranges::count(shape, -1) > 1) continue;
    if (dynamic != shape.end()) {
      if (dynamic == shape.begin() && shape.size() > 1) continue;
      *dynamic = 1;
      *dynamic = count / std::max<int64_t>(element_count(shape), 1);
    }
    if (element_count(shape) == count) return shape;
  }
  fail("it takes shape {} of {}, which the sample's {} values do not fill", describe(target.shape),
       name_of(target.dtype), count);
}

Tensor converted(const Tensor& tensor, const FeedTarget& target) {
  if (tensor.dtype() == target.dtype || is_float(target.dtype)) return cast(tensor, target.dtype);
  std::vector<double> values = to_doubles(tensor);
  if (is_float(tensor.dtype()) && target.scale != 0) {
    quantize_for(target, values);
    return from_doubles(target.dtype, tensor.shape(), values);
  }
  if (!holds_all(target.dtype, values)) {
    fail("it takes {0}, which cannot hold the sample's {1} values; save them as {0}",
         name_of(target.dtype), name_of(tensor.dtype()));
  }
  const auto may_be_rounded = [](double value) { return std::abs(value) >= 0x1p53; };
  if (is_float(tensor.dtype()) && std::ranges::any_of(values, may_be_rounded)) {
    fail(
        "it takes {0}, but the sample has values of 2^53 or more as floats, which may have lost "
        "their last digits; save them as {0} in an .npy file",
        name_of(target.dtype));
  }
  return cast(tensor, target.dtype);
}

Tensor from_raw(const Tensor& bytes, const FeedTarget& target) {
  const std::string place = fmt::format(
      "a raw file of {} bytes is read in the input's own type, unless `raw` names another",
      bytes.byte_size());
  return at_place(place, [&] {
    const Tensor values = values_in(bytes, target.dtype);
    return values.reshaped(filled_shape(values.size(), target));
  });
}

Tensor to_tensor(const SampleInput& input, const FeedTarget& target, ImagePlacement* placement) {
  const Tensor& tensor = input.tensor;
  if (!tensor) fail("the sample has no tensor for it");
  switch (input.kind) {
    case SampleInput::Kind::kImage:
      return image_to_tensor(tensor, target, placement);
    case SampleInput::Kind::kBytes:
      return from_raw(tensor, target);
    case SampleInput::Kind::kValues:
      return converted(tensor.reshaped(filled_shape(tensor.size(), target)), target);
    case SampleInput::Kind::kTensor:
      break;
  }
  return converted(tensor.reshaped(fitting_shape(tensor.shape(), target)), target);
}

// TensorFlow's tensors are known both with and without ":0".
bool same_name(std::string_view a, std::string_view b) {
  if (a.ends_with(":0")) a.remove_suffix(2);
  if (b.ends_with(":0")) b.remove_suffix(2);
  return a == b;
}

// Returns the input for each target. Arrays that no target names, such as labels, are left out.
std::vector<const SampleInput*> match(const Sample& sample,
                                      const std::vector<FeedTarget>& targets) {
  std::vector<const SampleInput*> matched;
  std::vector<const SampleInput*> unnamed;
  std::vector<std::string> wanted;
  std::vector<std::string> given;
  for (const FeedTarget& target : targets) {
    wanted.push_back("'" + target.name + "'");
    matched.push_back(nullptr);
    for (const SampleInput& input : sample.inputs) {
      if (!input.name.empty() && same_name(input.name, target.name)) matched.back() = &input;
    }
  }
  for (const SampleInput& input : sample.inputs) {
    if (is_label_key(input.name)) continue;
    given.push_back(input.name.empty() ? "one without a name" : "'" + input.name + "'");
    // "arr_0" is what numpy.savez calls an array that was given no name. A lone input needs none.
    const bool anonymous = input.name.empty() || input.name.starts_with("arr_");
    const bool used = std::ranges::find(matched, &input) != matched.end();
    if (!used && (anonymous || targets.size() == 1)) unnamed.push_back(&input);
  }
  const int64_t missing = std::ranges::count(matched, nullptr);
  const bool spare_file = std::ranges::any_of(unnamed, [](auto* in) { return in->name.empty(); });
  if (missing != std::ssize(unnamed) && (missing > 0 || spare_file)) {
    fail("the model takes {}, but the sample has {}; give an .npz keyed by the inputs' names{}",
         wanted.empty() ? "no input" : join(wanted, ", "),
         given.empty() ? "no input" : join(given, ", "),
         !spare_file && std::ssize(unnamed) > missing ? ", or name its labels with `labels`" : "");
  }
  size_t next = 0;
  for (const SampleInput*& input : matched) {
    if (input == nullptr) input = unnamed[next++];
  }
  return matched;
}

}  // namespace

void quantize_for(const FeedTarget& target, std::vector<double>& values) {
  const auto lowest = static_cast<double>(lowest_of(target.dtype));
  const auto highest = static_cast<double>(highest_of(target.dtype));
  for (double& value : values) {
    if (std::isnan(value)) fail("a value is NaN, which {} cannot hold", name_of(target.dtype));
    const double rounded = std::nearbyint(static_cast<float>(value) / target.scale);
    value = std::clamp(rounded + target.zero_point, lowest, highest);
  }
}

Tensor values_in(const Tensor& bytes, DType dtype) {
  if (bytes.byte_size() % size_of(dtype) != 0) {
    fail("{} bytes are not a whole number of {} values", bytes.byte_size(), name_of(dtype));
  }
  const auto count = static_cast<int64_t>(bytes.byte_size() / size_of(dtype));
  const DType stored = dtype == DType::kBool ? DType::kUInt8 : dtype;
  return cast(Tensor::from_bytes(stored, {count}, {bytes.bytes(), bytes.byte_size()}), dtype);
}

std::vector<size_t> image_inputs(const Sample& sample, const std::vector<FeedTarget>& targets) {
  const std::vector<const SampleInput*> inputs = match(sample, targets);
  std::vector<size_t> images;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i]->kind == SampleInput::Kind::kImage) images.push_back(i);
  }
  return images;
}

Feed feed(const Sample& sample, const std::vector<FeedTarget>& targets) {
  const std::vector<const SampleInput*> inputs = match(sample, targets);
  Feed result;
  for (size_t i = 0; i < targets.size(); ++i) {
    ImagePlacement* placement = result.placement.image_width == 0 ? &result.placement : nullptr;
    result.tensors.push_back(at_place(fmt::format("input '{}'", targets[i].name), [&] {
      return to_tensor(*inputs[i], targets[i], placement);
    }));
  }
  return result;
}

}  // namespace octavo
