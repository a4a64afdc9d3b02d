#include "cli/options/layout_options.h"

#include "cli/options/per_input.h"
#include "cli/terminal/console.h"

namespace octavo::cli {
namespace {

// Parsing a group strips its brackets. In a[n,c,h,w] they also mark a list of axis names, so they
// are put back.
std::string layout_of(const Group& group) {
  const bool list = group.value.find(',') != std::string::npos && !group.value.starts_with('[') &&
                    group.value.find("->") == std::string::npos;
  return list ? "[" + group.value + "]" : group.value;
}

}  // namespace

GivenLayouts parse_layouts(const Arguments& arguments) {
  arguments.exclude("layout", "source-layout");
  arguments.exclude("layout", "target-layout");
  GivenLayouts given;
  for_each_group(arguments, "layout", [&](const Group& group) {
    const std::string text = layout_of(group);
    const size_t arrow = text.find("->");
    if (arrow != std::string::npos)
      given.targets.push_back({.name = group.name, .target = Layout(text.substr(arrow + 2))});
    if (arrow != 0) given.sources.push_back({group.name, Layout(text.substr(0, arrow))});
  });
  for_each_group(arguments, "source-layout", [&](const Group& group) {
    given.sources.push_back({group.name, Layout(layout_of(group))});
  });
  for_each_group(arguments, "target-layout", [&](const Group& group) {
    given.targets.push_back({.name = group.name, .target = Layout(layout_of(group))});
  });
  return given;
}

}  // namespace octavo::cli
