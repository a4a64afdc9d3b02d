#include "quant/calibration/calibrator.h"

#include <algorithm>

#include "base/error.h"
#include "base/threads/thread_pool.h"
#include "data/datasets/content_key.h"
#include "eval/verdict/loudness.h"
#include "passes/analysis/audio_front_end.h"
#include "quant/calibration/gather.h"
#include "quant/recipe/fingerprint.h"
#include "quant/recipe/names.h"
#include "quant/recipe/recipe_internals.h"
#include "quant/recipe/settings.h"
#include "quant/samples/memory_plan.h"
#include "quant/targets/targets.h"
#include "session/internals.h"

namespace octavo {
namespace {

// Nothing unless every input has the same fixed batch of several samples, and the model works
// without it.
std::optional<Model> with_open_batch(Model model) {
  std::map<std::string, PartialShape> shapes;
  std::set<int64_t> sizes;
  for (const TensorInfo& input : model.inputs()) {
    if (!input.shape || input.shape->empty()) return std::nullopt;
    PartialShape& shape = shapes[input.name] = *input.shape;
    Dimension& batch = shape[batch_axis(input, std::ssize(shape))];
    sizes.insert(batch.size);
    batch = Dimension("batch");
  }
  if (sizes.size() != 1 || *sizes.begin() < 2) return std::nullopt;
  try {
    model.reshape(shapes);
    return model;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kInternal) throw;
    return std::nullopt;
  }
}

bool has_ranges_for(const quant::Recipe& recipe, const Graph& graph) {
  return quant::point_groups(graph, recipe.choices.target) == recipe.statistics.groups;
}

}  // namespace

Calibrator::Calibrator(const Model& model, const Dataset* dataset, const CalibrateOptions& options,
                       const std::optional<Recipe>& given, Work work)
    : dataset_(dataset), float_model_(model) {
  if (dataset != nullptr && dataset->size() <= 0) fail("the dataset is empty");
  if (summarize(model).precision == "int8") {
    fail(
        "the model is already quantized; start from its float version, or convert it as it is "
        "with 'octavo compile'");
  }
  Model source = given ? given->with_image_options(model) : model;
  MemoryNeeds needs{.work = work};
  bool fills_batches = false;
  if (dataset != nullptr) {
    const Sample first = dataset->read(0);
    const Batcher batcher(graph_of(source));
    const Feed feed = batcher.convert(first, *dataset, 0);
    batcher.require_pixel_range(first);
    for (const size_t input : image_inputs(first, batcher.targets())) {
      source.set_image_options(batcher.targets()[input].name, {});
      takes_images_ = true;
    }
    fills_batches = batcher.capacity(feed) > 1;
    for (const Tensor& tensor : feed.tensors) needs.input_bytes += sizeof(float) * tensor.size();
  }
  const CompileOptions engine = resolved(options.engine);
  const MemoryPlan plan =
      plan_memory(options.memory_limit, graph_of(source), needs, engine.threads);
  quantizer_options_ = {plan.threads, parse_isa(engine.isa), options.observer, plan.fitting_bytes};

  float_model_ = optimized(source);
  graph_ = quant::with_unique_names(graph_of(float_model_));
  if (dataset != nullptr ? fills_batches : given && !has_ranges_for(contents_of(*given), graph_))
    open_batch(source);
  if (dataset != nullptr) filter_ = std::make_unique<OutlierFilter>(graph_, *dataset);

  if (given) draft_ = contents_of(*given);
  apply_settings(options.settings, graph_, graph_of(source), draft_);
  AudioFrontEnd front_end = find_audio_front_end(graph_);
  waveform_inputs_ = std::move(front_end.waveform_inputs);
  if (!given && !options.settings.no_fallback) keep_in_float(front_end.layers, draft_);
  if (given) at_place(RecipeInternals::of(*given).source, [&] { check_names(draft_, graph_); });
  if (!given) draft_.fingerprint = quant::fingerprint_of(graph_of(source));
  for (const TensorInfo& input : source.inputs()) {
    if (auto images = source.image_options(input.name)) draft_.preprocessing[input.name] = *images;
  }
  if (given || dataset == nullptr) finish_recipe();
}

void Calibrator::open_batch(const Model& source) {
  const std::optional<Model> open = with_open_batch(source);
  if (!open) return;
  for (const TensorInfo& input : source.inputs())
    fixed_shapes_[input.name] = input.shape.value_or(PartialShape());
  graph_ = quant::with_unique_names(engine_graph(*open));
}

void Calibrator::finish_recipe() {
  quant::refresh_ranges(draft_);
  recipe_ = RecipeInternals::make(std::move(draft_));
}

// Whether the given recipe left no sample out, and has seen one of these.
bool Calibrator::recipe_covers(const std::set<int64_t>& outliers) const {
  const quant::Recipe& given = contents_of(recipe());
  return given.statistics.samples == std::ssize(given.sample_keys) &&
         std::ranges::any_of(outliers, [&](int64_t index) {
           return std::ranges::binary_search(given.sample_keys, content_key(*dataset_, index));
         });
}

std::set<int64_t> Calibrator::calibrate(SampleSplit& split, Outliers policy) {
  const Observer& observer = quantizer_options_.observer;
  states_ = StateFeedback(graph_, *filter_, split.calibration, quantizer_options_);
  const auto gather = [&] {
    draft_.statistics = {};
    draft_.statistics = quant::gather_statistics(graph_, draft_.choices.target,
                                                 samples(split.calibration), quantizer_options_);
  };
  // Outliers are rare, so the pass that finds them is the very one that they would spoil.
  if (!recipe_) gather();
  for (const Ints* part : {&split.calibration, &split.held_out})
    filter_->read_all(*part, quantizer_options_.threads, observer);
  if (!recipe_) {
    draft_.sample_keys.resize(split.calibration.size());
    ThreadPool(quantizer_options_.threads)
        .parallel_for(std::ssize(split.calibration), [&](int64_t i, int /*worker*/) {
          draft_.sample_keys[i] = content_key(*dataset_, split.calibration[i]);
        });
    std::ranges::sort(draft_.sample_keys);
  }
  std::set<int64_t> outliers = filter_->outliers({});
  bool spoilt = false;
  if (policy == Outliers::kHoldOut && !(recipe_ && recipe_covers(outliers))) {
    (void)filter_->outliers(observer);
    const auto is_outlier = [&](int64_t index) { return outliers.contains(index); };
    std::erase_if(split.held_out, is_outlier);
    spoilt = std::erase_if(split.calibration, is_outlier) > 0;
    if (split.calibration.empty()) std::swap(split.calibration, split.held_out);
    split.held_out.insert(split.held_out.end(), outliers.begin(), outliers.end());
  }
  if (!recipe_) {
    if (spoilt) gather();
    draft_.statistics.samples = std::ssize(split.calibration);
    finish_recipe();
  }
  return outliers;
}

Strings Calibrator::notes() const {
  Strings all;
  for (const TensorInfo& input : float_model_.inputs()) {
    if (const auto note = float_model_.image_options_source(input.name); note && takes_images_)
      all.push_back(fmt::format("The preprocessing of '{}' is from {}.", input.name, *note));
  }
  if (!states_.note().empty()) all.push_back(states_.note());
  if (!waveform_inputs_.empty() && dataset_ != nullptr)
    all.emplace_back("Calibration also ran a copy of each waveform that is 10 to 40 dB quieter.");
  return all;
}

Samples Calibrator::samples(Ints wanted) const {
  if (wanted.empty()) return {};
  const auto indices = std::make_shared<const Ints>(std::move(wanted));
  const int64_t capacity = filter_->batcher().capacity(filter_->read(indices->front()));
  const int64_t batches = ceil_div(std::ssize(*indices), capacity);
  const auto first_name = [this, indices, capacity, batches](int64_t batch) {
    return dataset_->name((*indices)[batch % batches * capacity]);
  };
  const auto name = [first_name, capacity, batches](int64_t batch) {
    return std::string(batch >= batches ? "a quieter copy of " : "") +
           (capacity > 1 ? "the batch that starts with " : "") + first_name(batch);
  };
  const auto inputs = [this, indices, capacity, batches, first_name](int64_t batch) {
    std::vector<Feed> feeds;
    for (int64_t slot = 0; slot < capacity; ++slot) {
      const int64_t index = (*indices)[(batch % batches * capacity + slot) % indices->size()];
      Feed& feed = feeds.emplace_back(filter_->read(index));
      states_.apply(index, feed);
      for (const size_t input : batch >= batches ? waveform_inputs_ : std::set<size_t>()) {
        Tensor& waveform = feed.tensors[input];
        waveform = attenuated(waveform, random_attenuation_db(waveform));
      }
    }
    return at_place(first_name(batch), [&] { return filter_->batcher().batch(feeds).tensors; });
  };
  return {waveform_inputs_.empty() ? batches : 2 * batches, inputs, name};
}

Model Calibrator::model_of(Graph quantized) const {
  check_target(quantized, contents_of(recipe()).choices.target);
  Model model = with_graph(float_model_, std::move(quantized), /*prepared=*/true);
  if (!fixed_shapes_.empty()) model.reshape(fixed_shapes_);
  return model;
}

}  // namespace octavo
