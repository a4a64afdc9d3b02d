// Applies the options that adjust a model after it has been read. The command line and the Python
// package both go through apply_model_options(), so the same options give the same bytes in both.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "octavo/export.h"
#include "octavo/model.h"

namespace OCTAVO_PUBLIC octavo {

struct LayoutOption {
  std::string name;              // An input or an output; "" for the only input.
  std::optional<Layout> source;  // The model's own layout. It only names the axes.
  std::optional<Layout> target;  // The caller's layout, for which a transpose is built in.
};

// Applied in this order: source layouts, batch, class names, target layouts, image options.
struct ModelOptions {
  std::vector<LayoutOption> layouts;

  // The size of the axis N or, if no layout has one, of the first axis of each input that has no
  // layout. An input whose shape is that of a single image has no batch axis.
  std::optional<Dimension> batch;
  std::optional<std::vector<std::string>> class_names;

  // By input name. The options under "" are the defaults for the only input, or else for every
  // input that takes images.
  std::map<std::string, ImageOptions> image_options;
  // Refuses image options that undo each other, have no effect, or seem meant for pixels of 0..1.
  bool strict = false;

  Observer observer;  // Gets a note for each layout that is guessed.
};

Model apply_model_options(Model model, const ModelOptions& options);

// Whether the input's layout has H and W, or its shape looks like an image's.
bool takes_images(const TensorInfo& input);

// Sends the observer a note that `input` is assumed to have the layout `guess`.
void note_layout_guess(const Observer& observer, const TensorInfo& input, const Layout& guess);

}  // namespace octavo
