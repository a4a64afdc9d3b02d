#include "quant/calibration/prepared_model.h"

#include "base/error.h"
#include "quant/calibration/gather.h"
#include "quant/recipe/names.h"
#include "quant/recipe/recipe_internals.h"
#include "quant/targets/target_profile.h"
#include "session/inputs/batcher.h"
#include "session/internals.h"

namespace octavo {
namespace {

// Returns the model with a variable batch size, if all of its inputs have the same fixed batch size
// above 1 and the model can be reshaped.
std::optional<Model> with_variable_batch(Model model) {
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

PreparedModel prepare_model(const Model& model, const Dataset* dataset,
                            const CalibrateOptions& options, const std::optional<Recipe>& recipe,
                            Work work) {
  if (dataset != nullptr && dataset->size() <= 0) fail("the dataset is empty");
  if (summarize(model).precision == "int8") {
    fail(
        "the model is already quantized; start from its float version, or convert it as it is "
        "with 'octavo compile'");
  }
  Model source = recipe ? recipe->with_image_options(model) : model;
  uint64_t input_bytes = 0;
  bool takes_images = false;
  bool fills_batches = false;
  if (dataset != nullptr) {
    const Sample first = dataset->read(0);
    const Batcher batcher(graph_of(source));
    const Feed feed = batcher.convert(first, *dataset, 0);
    batcher.require_pixel_range(first);
    for (const size_t input : image_inputs(first, batcher.targets())) {
      source.set_image_options(batcher.targets()[input].name, {});
      takes_images = true;
    }
    fills_batches = batcher.capacity(feed) > 1;
    for (const Tensor& tensor : feed.tensors) input_bytes += sizeof(float) * tensor.size();
  }
  const CompileOptions engine = resolved(options.engine);
  const MemoryPlan plan =
      plan_memory(options.memory_limit, graph_of(source), input_bytes, work, engine.threads);

  PreparedModel result{.original = source,
                       .optimized = optimized(source),
                       .takes_images = takes_images,
                       .has_recipe = recipe.has_value(),
                       .options = {plan.threads, parse_isa(engine.isa), options.observer,
                                   plan.reconstruction_bytes}};
  result.graph = quant::with_unique_names(graph_of(result.optimized));
  // Without samples, only the recipe's tensors tell whether it was made with a variable batch size.
  const bool wants_variable_batch =
      dataset != nullptr ? fills_batches
                         : recipe && !has_ranges_for(contents_of(*recipe), result.graph);
  if (const auto variable = wants_variable_batch ? with_variable_batch(source) : std::nullopt) {
    for (const TensorInfo& input : source.inputs())
      result.fixed_shapes[input.name] = input.shape.value_or(PartialShape());
    result.graph = quant::with_unique_names(engine_graph(*variable));
  }
  result.audio_front_end = find_audio_front_end(result.graph);
  return result;
}

Model quantized_model(const PreparedModel& source, Graph quantized, quant::Target target) {
  check_target(quantized, target);
  Model model = with_graph(source.optimized, std::move(quantized), /*prepared=*/true);
  if (!source.fixed_shapes.empty()) model.reshape(source.fixed_shapes);
  return model;
}

}  // namespace octavo
