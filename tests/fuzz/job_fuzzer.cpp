// Fuzzes job files, and through them the syntax of shapes, layouts and the other options. The
// options are applied to a model in memory: no command is run, and no path in the job is opened.
// Tests: test_data_files.py test_cli.py
// Seeds: job*.yaml
#include <algorithm>

#include "cli/commands.h"
#include "cli/options/options.h"
#include "cli/options/per_input.h"
#include "cli/options/quantize_options.h"
#include "fuzz/support.h"
#include "support/models.h"

using namespace octavo;
using namespace octavo::cli;
using namespace octavo::fuzz;

namespace {

Arguments without_paths(const Arguments& arguments, const Command& command) {
  Arguments kept;
  for (const Option& option : command.options()) {
    const std::string name(option.name);
    if (!option.is_path() && arguments.has(name)) kept.set(name, arguments.all(name));
  }
  return kept;
}

void apply_to(Model model, const Arguments& arguments) {
  accepts([&] {
    std::map<std::string, PartialShape> shapes;
    for_each_group(arguments, "shape",
                   [&](const Group& group) { shapes[group.name] = parse_shape(group.value); });
    if (!shapes.empty()) model.reshape(shapes);
  });
  accepts([&] {
    configure_model(model, arguments);
    chosen_metrics(arguments, model, LabelKind::kClass);
    if (arguments.flag("embed")) model = embed_image_options(model);
    const std::optional<PartialShape> shape = model.inputs()[0].shape;
    const auto is_small = [](const Dimension& axis) { return axis.size <= 64; };
    if (!shape || shape->size() > 4 || !std::ranges::all_of(*shape, is_small)) return;
    InferRequest(compile(model, {.threads = 1}))
        .run_sample({{{Tensor(DType::kUInt8, {5, 7, 3}), SampleInput::Kind::kImage}}});
  });
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const std::vector<Command> kCommands = {quantize_command(), bench_command()};
  accepts([&] {
    Arguments given;
    add_job_file(scratch_file("job.yaml", text_of(data, size)), kCommands[0], kCommands, given);
    const Arguments arguments = without_paths(given, kCommands[0]);
    accepts([&] { quantize_options(arguments); });
    accepts([&] { raw_format(arguments); });
    apply_to(testing::relu_model({{1, 3, 8, 8}}), arguments);
    apply_to(testing::relu_model({{1, 8, 8, 3}, {1, 4}}), arguments);
  });
  return 0;
}
