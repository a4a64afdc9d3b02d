// The page of `octavo profile`: each step's time, and advice on the slow ones.
#include "base/error.h"
#include "report/contents.h"

namespace octavo {
namespace {

using StepTest = bool (*)(const LayerProfile&);

// A summary of the steps that pass a test.
struct StepSummary {
  int64_t count = 0;
  double percent = 0;   // Their share of the time.
  int64_t slowest = 0;  // An index into Profile::layers.
};

StepSummary steps_where(const Profile& profile, StepTest test) {
  StepSummary steps;
  for (int64_t i = 0; i < std::ssize(profile.layers); ++i) {
    const LayerProfile& step = profile.layers[i];
    if (!test(step)) continue;
    if (steps.count++ == 0 || step.time_ms > profile.layers[steps.slowest].time_ms)
      steps.slowest = i;
    steps.percent += step.share;
  }
  return steps;
}

bool is_reference(const LayerProfile& step) { return step.reference(); }
bool only_moves(const LayerProfile& step) { return step.mflops == 0 && !step.reference(); }
bool multiplies_floats(const LayerProfile& step) {
  return step.of_limit && step.precision == "fp32";
}
// A step with under 8 operations for each byte is bound by memory, and cannot come near the limit.
bool is_far_below_limit(const LayerProfile& step) {
  return step.of_limit && *step.of_limit < 0.2 && step.gflops() > 8 * step.gb_per_s();
}

// Adds a finding if the steps that pass the test take at least `min_percent` of the time.
void add_finding(std::vector<Finding>& findings, const Profile& profile, StepTest test,
                 double min_percent, const char* kind, const char* remedy) {
  const StepSummary steps = steps_where(profile, test);
  if (steps.count == 0 || steps.percent < min_percent) return;
  const LayerProfile& slowest = profile.layers[steps.slowest];
  findings.push_back(
      {fmt::format(
           "{:.1f}% of the time goes to steps that {} ({} of {}). The slowest is '{}' ({}).",
           steps.percent, kind, steps.count, profile.layers.size(), slowest.name,
           slowest.reference() ? slowest.op : slowest.kernel),
       remedy, steps.slowest});
}

}  // namespace

std::vector<Finding> speed_findings(const Profile& profile) {
  std::vector<Finding> findings;
  add_finding(findings, profile, is_reference, 0, "have no fast kernel",
              "Export the model with other operators there, or cut such steps off with `outputs`.");
  add_finding(
      findings, profile, is_far_below_limit, 25, "run at under a fifth of this CPU's limit",
      "Narrow layers and small maps wait for memory or for threads: try a larger `batch`, or "
      "fewer `threads` with more requests at once.");
  add_finding(
      findings, profile, only_moves, 20, "only move or convert data",
      "Feed the model in the layout and type that it computes in: see `embed` and `layout`.");
  return findings;
}

std::string report_page(const Profile& profile, const ReportOptions& options) {
  const StepSummary slow = steps_where(profile, is_reference);
  PageContents page{
      .kind = "Profile",
      .engine = profile.engine,
      .tone = slow.percent >= 5 ? "warn" : "good",
      .headline = fmt::format("{:.4g} ms for one run", profile.time_ms),
      .detail = fmt::format(
          "The sum of each step's median over {} runs. {}", profile.iterations,
          slow.count == 0 ? "Every step has a fast kernel." : "Some steps have no fast kernel."),
      .findings = speed_findings(profile)};
  add_finding(page.findings, profile, multiplies_floats, 30, "multiply in float",
              "'octavo quantize' makes such layers INT8, and says why if it leaves one in float.");
  if (!profile.layers.empty()) {
    const int64_t index = steps_where(profile, [](const LayerProfile&) { return true; }).slowest;
    const LayerProfile& step = profile.layers[index];
    page.findings.push_back({fmt::format("The slowest step is '{}' ({}), with {:.1f}% of the time.",
                                         step.name, step.kernel, step.share),
                             step.of_limit > 0.5
                                 ? "It is near this CPU's limit, so only less arithmetic, as from "
                                   "a smaller `shape`, makes it faster."
                                 : "Sort the table by time to see what follows it.",
                             index});
  }
  page.add_tile("Steps", std::to_string(profile.layers.size()),
                fmt::format("{} without a fast kernel", slow.count));
  page.add_tile("Work", profile.mflops, "MFLOPs", "a multiply-add counts twice");
  page.add_tile("Rate", profile.gflops(), "GFLOP/s", "over all steps");
  page.add_tile("Of this CPU's limit", 100 * profile.of_limit, "%",
                fmt::format("{:.0f} GFLOP/s in float, {:.0f} in INT8", profile.limits.fp32,
                            profile.limits.int8));
  page.add_steps(profile);
  return page.render(options);
}

}  // namespace octavo
