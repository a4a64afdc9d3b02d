#include "octavo/synth.h"

#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "cli/options/options.h"
#include "cli/terminal/console.h"

namespace octavo::cli {
namespace {

SynthOptions synth_options(const Arguments& arguments) {
  SynthOptions options;
  options.samples = arguments.integer("samples", 1, INT32_MAX).value_or(options.samples);
  options.seed = arguments.integer("seed", 0, INT64_MAX).value_or(options.seed);
  arguments.each("size", [&](const std::string& size) {
    const size_t cross = size.find('x');
    options.width = parse_integer(size.substr(0, cross));
    options.height =
        cross == std::string::npos ? options.width : parse_integer(size.substr(cross + 1));
  });
  return options;
}

ExitStatus run_synth(const Arguments& arguments) {
  const std::string folder = arguments.required("output", "name a folder for the images");
  const SynthOptions options = synth_options(arguments);
  {
    const InterruptGuard guard;
    save_synthetic_images(folder, options, compile_options(arguments).threads, console_observer());
  }
  if (arguments.flag("json")) {
    print_json({{"output", folder},
                {"samples", options.samples},
                {"width", options.width},
                {"height", options.height},
                {"seed", options.seed}});
  } else {
    print_paragraph(fmt::format("Wrote {} of {}x{} to {}", counted(options.samples, "image"),
                                options.width, options.height, folder));
  }
  return ExitStatus::kDone;
}

}  // namespace

Command synth_command() {
  return {.name = "synth",
          .operands = "-o FOLDER",
          .summary = "draw synthetic images to calibrate on",
          .description =
              "Draws coloured fractal images, for calibrating an image model where there are no "
              "real samples. The same seed gives the same images. 'octavo quantize --data-free' "
              "uses them without writing any.",
          .example = "octavo synth -o images/ --samples 300 --size 256",
          .groups = {{"Options",
                      {{"output", OptionKind::kPath, "FOLDER", "a new or empty folder"},
                       {"samples", OptionKind::kValue, "N", "how many images (default 300)"},
                       {"size", OptionKind::kValue, "SIZE", "N or WxH pixels (default 256)"},
                       {"seed", OptionKind::kValue, "N", "which series of images (default 1)"}}},
                     modelless_options()},
          .run = run_synth,
          .takes_model = false};
}

}  // namespace octavo::cli
