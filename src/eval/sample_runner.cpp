#include "eval/sample_runner.h"

#include "base/dtype.h"
#include "base/error.h"
#include "eval/model_labels.h"
#include "session/internals.h"
#include "session/ports.h"

namespace octavo {

SampleRunner::SampleRunner(const CompiledModel& model, Batcher batcher, const Dataset& dataset)
    : model_(model), batcher_(std::move(batcher)) {
  const Sample first = dataset.read(0);
  capacity_ = batcher_.capacity(batcher_.convert(first, dataset, 0));
  batcher_.require_pixel_range(first);
}

Request SampleRunner::make_request(int threads) const {
  return Request(Internals::of(model_).program, threads);
}

std::vector<Feed> SampleRunner::convert(const SampleRange& range) const {
  std::vector<Feed> feeds;
  for (const Sample& sample : range.samples)
    feeds.push_back(batcher_.convert(sample, range.dataset, range.first + std::ssize(feeds)));
  return feeds;
}

std::vector<Outcome> SampleRunner::run(Request& request, const SampleRange& range,
                                       std::span<const Feed> feeds) const {
  std::vector<Outcome> outcomes;
  while (!feeds.empty()) {
    const auto group = feeds.first(std::min<size_t>(feeds.size(), capacity_));
    feeds = feeds.subspan(group.size());
    at_place(range.dataset.name(range.first + std::ssize(outcomes)), [&] {
      const Batch batch = batcher_.batch(group);
      const std::vector<Tensor> outputs = as_real(request.run(batch.tensors));
      for (int64_t slot = 0; slot < std::ssize(group); ++slot) {
        outcomes.push_back({.index = range.first + std::ssize(outcomes),
                            .outputs = batcher_.outputs_of(outputs, batch, slot),
                            .truth = range.samples[outcomes.size()].truth,
                            .placement = group[slot].placement});
        describe_head(Internals::of(model_).program->graph().metadata, outcomes.back());
      }
    });
  }
  return outcomes;
}

std::vector<Tensor> SampleRunner::run_one(Request& request, const Feed& feed) const {
  const Batch batch = batcher_.batch({&feed, 1});
  return batcher_.outputs_of(as_real(request.run(batch.tensors)), batch, 0);
}

std::vector<Tensor> SampleRunner::as_real(std::vector<Tensor> outputs) const {
  for (size_t i = 0; i < outputs.size(); ++i) {
    const TensorInfo& info = model_.outputs()[i];
    if (info.scale != 0 || is_float(info.dtype)) outputs[i] = real_values(outputs[i], info);
  }
  return outputs;
}

Ints counterpart_outputs(const CompiledModel& model, const CompiledModel& reference) {
  Ints order;
  for (const TensorInfo& output : model.outputs()) {
    const auto match = try_find_tensor(reference.outputs(), output.name);
    if (!match) return iota(std::ssize(reference.outputs()));
    order.push_back(static_cast<int64_t>(*match));
  }
  return order;
}

}  // namespace octavo
