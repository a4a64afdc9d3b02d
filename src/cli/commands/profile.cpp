#include "octavo/profile.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>

#include "cli/commands.h"
#include "cli/commands/timing.h"
#include "cli/options/paths.h"
#include "cli/options/report_file.h"
#include "cli/results/common.h"
#include "cli/terminal/console.h"

namespace octavo::cli {
namespace {

struct Export {
  std::string_view option;
  ProfileFormat format;
  Strings suffixes;
};

std::vector<Export> exports() {
  return {{"csv", ProfileFormat::kCsv, {".csv"}},
          {"dot", ProfileFormat::kDot, {".dot", ".gv"}},
          {"svg", ProfileFormat::kSvg, {".svg"}},
          {"trace", ProfileFormat::kTrace, {".json"}}};
}

std::string format_share(double percent) { return fmt::format("{:.1f}%", percent); }

std::string format_ratio(double ratio) { return fmt::format("{:.0f}%", 100 * ratio); }

// Such as "85%" of the arithmetic limit, or "m 40%" of the memory limit.
std::string format_roofline(double ratio, bool memory_bound) {
  return (memory_bound ? "m " : "") + format_ratio(ratio);
}

std::string kernel_label(const LayerProfile& layer) {
  return layer.reference() ? "* " + layer.op : layer.kernel;
}

// Names are long, so each step has a line for its source layers and one for its figures.
void print_steps(const std::vector<LayerProfile>& layers, bool slowest_first) {
  std::vector<size_t> order(layers.size());
  std::iota(order.begin(), order.end(), 0);
  if (slowest_first)
    std::ranges::stable_sort(order, {}, [&](size_t i) { return -layers[i].time_ms; });
  Table table("<<<>>>>>");
  table.add({"kernel", "type", "shape", "MFLOP", "GB/s", "ms", "share", "of limit"});
  for (const size_t step : order) {
    const LayerProfile& layer = layers[step];
    table.add({kernel_label(layer), layer.precision, format_shape(layer.shape),
               fmt::format("{:.1f}", layer.mflops), fmt::format("{:.1f}", layer.gb_per_s()),
               fmt::format("{:.3f}", layer.time_ms), format_share(layer.share),
               format_roofline(layer.of_roofline, layer.memory_bound())});
  }
  const std::string rows = table.to_string();
  size_t end = rows.find('\n') + 1;
  std::string text = rows.substr(0, end);
  for (const size_t step : order) {
    const LayerProfile& layer = layers[step];
    const std::string name = fmt::format("{} {}", step, layer.name.empty() ? layer.op : layer.name);
    std::string title = shortened(visible_text(name), kColumns);
    const size_t room = kColumns - width_of(title);
    if (constexpr size_t kMinRoom = 12; !layer.fused.empty() && room >= kMinRoom) {
      title += shortened(visible_text(" + " + joined(layer.fused, " + ")), room);
    }
    const size_t begin = std::exchange(end, rows.find('\n', end) + 1);
    text += title + "\n" + rows.substr(begin, end - begin);
  }
  print(text + "\n");
}

void print_kernels(const std::vector<LayerProfile>& layers) {
  struct KernelTotal {
    Strings label;
    int64_t steps = 0;
    double time_ms = 0;
    double share = 0;
    double of_roofline = 0;  // The sum of each step's of_roofline, weighted by its share.
    double memory_bound_share = 0;
  };
  std::vector<KernelTotal> totals;
  for (const LayerProfile& layer : layers) {
    const Strings label = {kernel_label(layer), layer.precision};
    auto total = std::ranges::find(totals, label, &KernelTotal::label);
    if (total == totals.end()) total = totals.insert(total, {label});
    ++total->steps;
    total->time_ms += layer.time_ms;
    total->share += layer.share;
    total->of_roofline += layer.of_roofline * layer.share;
    if (layer.memory_bound()) total->memory_bound_share += layer.share;
  }
  std::ranges::stable_sort(totals, std::greater(), &KernelTotal::time_ms);
  Table table("<<>>>>");
  table.add({"kernel", "type", "steps", "ms", "share", "of limit"});
  for (const KernelTotal& total : totals) {
    table.add({total.label[0], total.label[1], std::to_string(total.steps),
               fmt::format("{:.3f}", total.time_ms), format_share(total.share),
               total.share > 0 ? format_roofline(total.of_roofline / total.share,
                                                 total.memory_bound_share > total.share / 2)
                               : "-"});
  }
  print(table.to_string() + "\n");
}

void print_summary(const Profile& result) {
  print_paragraph(fmt::format(
      "{} in {} ms ({}): {:.1f} GFLOP/s, {} of this CPU's limit, which is {:.0f} GFLOP/s in fp32 "
      "and {:.0f} in int8.",
      counted(std::ssize(result.layers), "step"), format_milliseconds(result.time_ms),
      describe_engine(result.engine), result.gflops(), format_ratio(result.of_limit),
      result.limits.fp32, result.limits.int8));
  print_paragraph(fmt::format(
      "The steps reach {} of the limits that bind them: that of arithmetic or, where marked m, the "
      "bandwidth of the cache or memory that holds their data.",
      format_ratio(result.of_roofline)));
  int64_t count = 0;
  double share = 0;
  for (const LayerProfile& layer : result.layers) {
    if (!layer.reference()) continue;
    ++count;
    share += layer.share;
  }
  if (count == 0) return;
  print_paragraph(fmt::format("* {} without a fast kernel: {} of the time.",
                              counted(count, "reference step"), format_share(share)));
}

Json step_json(const LayerProfile& layer) {
  return {{"name", layer.name},
          {"fused", layer.fused},
          {"op", layer.op},
          {"kernel", layer.kernel},
          {"reference", layer.reference()},
          {"precision", layer.precision},
          {"shape", layer.shape},
          {"inputs", layer.inputs},
          {"mflops", layer.mflops},
          {"bytes", layer.bytes},
          {"time_ms", layer.time_ms},
          {"share", layer.share},
          {"gflops", layer.gflops()},
          {"gb_per_s", layer.gb_per_s()},
          {"of_limit", layer.of_limit},
          {"limit_gb_per_s", layer.limit_gb_per_s},
          {"of_roofline", layer.of_roofline},
          {"memory_bound", layer.memory_bound()}};
}

Json profile_json(const Workload& workload, const Profile& result) {
  Json json = conditions_json(workload);
  json["iterations"] = result.iterations;
  json["total_ms"] = result.time_ms;
  json["mflops"] = result.mflops;
  json["gflops"] = result.gflops();
  json["of_limit"] = result.of_limit;
  json["of_roofline"] = result.of_roofline;
  json["limit_gflops"] = {{"fp32", result.limits.fp32}, {"int8", result.limits.int8}};
  json["layers"] = json_array(result.layers, step_json);
  return json;
}

ExitStatus run_profile(const Arguments& arguments) {
  for (const Export& file : exports()) check_output_file(arguments, file.option, file.suffixes);
  check_report_file(arguments);
  if (arguments.flag("sort") && arguments.flag("json")) {
    refuse("--sort orders the table, and JSON keeps the steps in order; leave one of them out");
  }
  const Workload workload = load_workload(arguments, /*default_samples=*/1);
  if (workload.cycle.size() > 1) {
    refuse("a profile is of one run, but there are inputs or shapes for {}; give one",
           workload.cycle.size());
  }
  const Profile result = profile(workload.model, workload.cycle[0], workload.limits);
  for (const Export& file : exports()) {
    const InterruptGuard guard;
    if (arguments.has(file.option)) save_profile(arguments.text(file.option), result, file.format);
  }
  write_report(arguments, [&](const ReportOptions& page) { return report_page(result, page); });
  if (arguments.flag("json")) {
    print_json(profile_json(workload, result));
    return ExitStatus::kDone;
  }
  print_steps(result.layers, arguments.flag("sort"));
  print_kernels(result.layers);
  print_summary(result);
  return ExitStatus::kDone;
}

}  // namespace

Command profile_command() {
  using enum OptionKind;
  return {.name = "profile",
          .operands = "MODEL [INPUT...]",
          .summary = "measure the time of each layer",
          .description =
              "Lists each step of the compiled model with its kernel, precision, work, median time "
              "and rate against this CPU's limit. Steps that have no fast kernel are flagged.",
          .example = "octavo profile net.int8.oct --threads 1 --svg steps.svg",
          .groups = timing_options(
              {"Options",
               {{"sort", kFlag, "", "list the slowest steps first"},
                {"csv", kPath, "FILE", "write the steps as a table"},
                {"dot", kPath, "FILE", "write their graph for Graphviz"},
                {"svg", kPath, "FILE", "draw their graph"},
                {"trace", kPath, "FILE", "write a .json for Perfetto or chrome://tracing"},
                report_option()}}),
          .run = run_profile,
          .takes_inputs = true};
}

}  // namespace octavo::cli
