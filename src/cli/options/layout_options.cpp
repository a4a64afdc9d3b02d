#include "cli/options/layout_options.h"

#include <algorithm>
#include <set>

#include "cli/options/per_input.h"
#include "cli/terminal/console.h"
#include "octavo/preprocess.h"

namespace octavo::cli {
namespace {

// Square brackets are part of a list of names, but mere delimiters in a[NCHW].
std::string layout_of(const Group& group) {
  const bool list = group.value.find(',') != std::string::npos && !group.value.starts_with('[') &&
                    group.value.find("->") == std::string::npos;
  return list ? "[" + group.value + "]" : group.value;
}

std::string tensor_named(const Model& model, const std::string& name) {
  std::vector<TensorInfo> tensors = model.inputs();
  if (!name.empty()) std::ranges::copy(model.outputs(), std::back_inserter(tensors));
  return tensors[find_tensor(tensors, name)].name;
}

}  // namespace

std::vector<LayoutChange> label_layouts(Model& model, const Arguments& arguments) {
  arguments.exclude("layout", "source-layout");
  arguments.exclude("layout", "target-layout");
  std::vector<LayoutChange> changes;
  for (const std::string_view option : {"layout", "source-layout", "target-layout"}) {
    std::set<std::string> seen;
    for_each_group(arguments, option, [&](const Group& group) {
      const std::string name = tensor_named(model, group.name);
      if (!seen.insert(name).second) refuse("'{}' is given two layouts", name);
      const std::string text = layout_of(group);
      const size_t arrow = option == "layout" ? text.find("->") : std::string::npos;
      if (arrow != std::string::npos) changes.push_back({name, Layout(text.substr(arrow + 2))});
      if (option == "target-layout") {
        changes.push_back({name, Layout(text)});
      } else if (arrow != 0) {
        model.set_layout(name, Layout(text.substr(0, arrow)));
      }
    });
  }
  return changes;
}

void change_layouts(Model& model, const std::vector<LayoutChange>& changes) {
  for (const auto& [name, target] : changes) {
    const auto inputs = model.inputs();
    const auto input = std::ranges::find(inputs, name, &TensorInfo::name);
    if (input == inputs.end()) {
      model = add_postprocessing(model, name, {.layout = target});
      continue;
    }
    if (input->layout.empty()) {
      const Layout guess = guess_layout(*input);
      if (guess.empty()) refuse("the layout of input '{}' is unknown; give --source-layout", name);
      report_guess(*input, guess);
      model.set_layout(name, guess);
    }
    model = add_preprocessing(model, name, {.layout = target});
  }
}

void apply_batch(Model& model, const Arguments& arguments) {
  arguments.each("batch", [&](const std::string& text) {
    Dimension batch = parse_dimension(text);
    if (batch == Dimension()) batch.name = "batch";
    const auto inputs = model.inputs();
    if (std::ranges::any_of(inputs,
                            [](const TensorInfo& input) { return input.layout.has("N"); })) {
      return model.set_batch(batch);
    }
    std::map<std::string, PartialShape> shapes;
    for (const TensorInfo& input : inputs) {
      const Layout guess = guess_layout(input);
      if (!input.layout.empty() || !input.shape || input.shape->empty()) continue;
      if (!guess.empty() && !guess.has("N")) continue;
      const Dimension first = input.shape->front();
      if (first.size > 1 && first != batch) report_guess(input, Layout("N..."));
      (shapes[input.name] = *input.shape).front() = batch;
    }
    if (shapes.empty()) refuse("no input has a batch axis; name it with --layout, as in N...");
    model.reshape(shapes);
  });
}

void report_guess(const TensorInfo& input, const Layout& guess) {
  report("note", fmt::format("input '{}' is {}, which is taken for {}; --layout overrides that",
                             input.name, to_string(input), guess.to_string()));
}

}  // namespace octavo::cli
