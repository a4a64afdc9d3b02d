#include "eval/sample_runner.h"

#include "base/dtype.h"
#include "base/error.h"
#include "base/threads/thread_pool.h"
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
      const std::vector<Tensor> outputs = as_real(request.run(batch.tensors), model_.outputs());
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
  return batcher_.outputs_of(as_real(request.run(batch.tensors), model_.outputs()), batch, 0);
}

std::vector<Tensor> as_real(std::vector<Tensor> tensors, const std::vector<TensorInfo>& infos) {
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (infos[i].scale != 0 || is_float(tensors[i].dtype()))
      tensors[i] = real_values(tensors[i], infos[i]);
  }
  return tensors;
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

DatasetRunner::DatasetRunner(const CompiledModel& model,
                             const std::optional<CompiledModel>& reference, const Dataset& dataset)
    : model_(model, Internals::of(model).batcher, dataset) {
  if (!reference) return;
  Batcher batcher = Internals::of(*reference).batcher;
  batcher.adopt_settings(Internals::of(model).batcher);
  at_place("the reference", [&] { reference_.emplace(*reference, batcher, dataset); });
  order_ = counterpart_outputs(model, *reference);
}

void DatasetRunner::run(const Dataset& dataset, Consumer consume) const {
  const int64_t stride = std::max(model_.capacity(), reference_ ? reference_->capacity() : 1);
  const int64_t tasks = ceil_div(dataset.size(), stride);
  const int threads = model_.model().options().threads;
  ThreadPool pool(static_cast<int>(std::min<int64_t>(threads, tasks)));
  std::vector<Request> requests;
  std::vector<Request> reference_requests;
  for (int i = 0; i < pool.size(); ++i) {
    requests.push_back(model_.make_request(threads / pool.size()));
    if (reference_) reference_requests.push_back(reference_->make_request(threads / pool.size()));
  }
  pool.parallel_for(tasks, [&](int64_t task, int worker) {
    SampleRange range{dataset, task * stride};
    const int64_t end = std::min(dataset.size(), range.first + stride);
    for (int64_t i = range.first; i < end; ++i) range.samples.push_back(dataset.read(i));
    const std::vector<Feed> feeds = model_.convert(range);
    ShardOutcomes outcomes{model_.run(requests[worker], range, feeds)};
    if (reference_) {
      const bool same_feeds = reference_->batcher().targets() == model_.batcher().targets();
      outcomes.reference = reference_->run(reference_requests[worker], range,
                                           same_feeds ? feeds : reference_->convert(range));
      for (Outcome& each : outcomes.reference) each.outputs = in_model_order(each.outputs);
    }
    consume(range, feeds, outcomes);
  });
}

}  // namespace octavo
