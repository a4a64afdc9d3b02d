#include "session/inputs/batcher.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "formats/common/metadata/model_info.h"
#include "session/inputs/concat.h"
#include "session/inputs/stored_settings.h"
#include "session/ports.h"

namespace octavo {

int64_t batch_axis(const TensorInfo& info, int64_t rank) {
  return info.layout.has("N") ? axis_of(info.layout, "N", rank) : 0;
}

Batcher::Batcher(const Graph& graph)
    : inputs_(describe_inputs(graph)), outputs_(describe_outputs(graph)) {
  if (const auto fixed = graph.metadata.find(kFixedInputsKey); fixed != graph.metadata.end()) {
    for (const std::string_view name : split(fixed->second, '\n')) fixed_inputs_.emplace(name);
  }
  fixed_inputs_.erase("");
  for (const TensorInfo& input : inputs_) {
    fixed_inputs_.erase(input.name);
    auto settings = stored_settings(graph, input.name);
    const auto embedded = embedded_settings(graph, input.name);
    ImageSettings external = settings.value_or(without_range());
    external.has_range |= embedded && (!embedded->mean.empty() || !embedded->scale.empty());
    targets_.push_back(feed_target(input, external));
    if (embedded) settings = with_normalization(external, *embedded);
    complete_settings_.push_back(settings);
    has_own_settings_.push_back(embedded ||
                                (has_own_settings(graph, input.name) && external.has_range));
  }
}

void Batcher::adopt_settings(const Batcher& other) {
  if (other.inputs_.size() != inputs_.size()) return;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const size_t theirs = try_find_tensor(other.inputs_, inputs_[i].name).value_or(i);
    const auto& settings = other.complete_settings_[theirs];
    // An integer input takes raw pixels, which tells nothing about a float one.
    if (settings && !has_own_settings_[i] && (settings->has_range || !complete_settings_[i]))
      targets_[i] = feed_target(inputs_[i], *settings);
  }
}

void Batcher::require_pixel_range(const Sample& sample) const {
  for (const size_t input : image_inputs(sample, targets_))
    require_range(inputs_[input], targets_[input].image);
}

Feed Batcher::convert(const Sample& sample) const {
  for (const SampleInput& input : sample.inputs) {
    if (!fixed_inputs_.contains(input.name)) continue;
    fail(
        "the model has a stored value for input '{0}', so the array of that name would not be "
        "used; leave it out, or name it among `inputs`",
        input.name);
  }
  return feed(sample, targets_);
}

Feed Batcher::convert(const Sample& sample, const Dataset& dataset, int64_t index) const {
  return at_place(dataset.name(index), [&] { return convert(sample); });
}

int64_t Batcher::slots(size_t index, const Tensor& tensor) const {
  const Shape& shape = targets_[index].shape;
  if (shape.empty() || tensor.rank() != std::ssize(shape)) return 1;
  const int64_t axis = batch_axis(inputs_[index], tensor.rank());
  return tensor.shape()[axis] == 1 ? std::max<int64_t>(shape[axis], 1) : 1;
}

int64_t Batcher::capacity(const Feed& sample) const {
  int64_t common = 1;
  for (size_t i = 0; i < targets_.size(); ++i) {
    const int64_t own = slots(i, sample.tensors[i]);
    const auto dynamic = std::ranges::count(targets_[i].shape, -1);
    // Samples that may differ in size, or in an input without a batch, cannot share a run.
    if (dynamic > 0 || (i > 0 && own != common)) return 1;
    common = own;
  }
  return common;
}

Batch Batcher::batch(std::span<const Feed> samples) const {
  Batch result;
  for (size_t i = 0; i < targets_.size(); ++i) {
    const Tensor& first = samples.front().tensors[i];
    std::vector<Tensor> parts(slots(i, first));
    for (size_t slot = 0; slot < parts.size(); ++slot) {
      parts[slot] = samples[slot % samples.size()].tensors[i];
    }
    result.tensors.push_back(concatenated(parts, batch_axis(inputs_[i], first.rank())));
    result.slots = std::max<int64_t>(result.slots, std::ssize(parts));
  }
  if (result.slots < std::ssize(samples)) fail("whole batches and single samples are mixed");
  return result;
}

std::vector<Tensor> Batcher::outputs_of(const std::vector<Tensor>& outputs, const Batch& batch,
                                        int64_t slot) const {
  if (batch.slots == 1) return outputs;
  std::vector<Tensor> own;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Tensor& output = outputs[i];
    const int64_t axis = batch_axis(outputs_[i], output.rank());
    if (output.rank() == 0 || output.shape()[axis] % batch.slots != 0) {
      fail("output '{}' is {}, which does not part into the model's batch of {}; try `batch=1`",
           outputs_[i].name, to_string(output.shape()), batch.slots);
    }
    own.push_back(part_of(output, axis, slot, batch.slots));
  }
  return own;
}

}  // namespace octavo
