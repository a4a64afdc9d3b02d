// Finds the references to options in a message. See octavo/error.h.
#include <algorithm>

#include "octavo/error.h"

namespace octavo {
namespace {

// Every option that a message names. Any other text in backquotes is left as it is.
constexpr std::string_view kOptionNames[] = {"acc_drop_skip",
                                             "batch",
                                             "channel_order",
                                             "class_names",
                                             "data",
                                             "data_root",
                                             "decoder",
                                             "embed",
                                             "expected_class",
                                             "extension",
                                             "holdout",
                                             "ignore_layer_names",
                                             "input",
                                             "inputs",
                                             "isa",
                                             "label_offset",
                                             "labels",
                                             "layers",
                                             "layout",
                                             "max_drop",
                                             "max_iter_per_node",
                                             "mean",
                                             "memory_limit",
                                             "metric",
                                             "min_agreement",
                                             "min_sqnr",
                                             "outputs",
                                             "pad_value",
                                             "preset",
                                             "raise_to",
                                             "range",
                                             "raw",
                                             "reference",
                                             "resize",
                                             "resume",
                                             "samples",
                                             "scale",
                                             "scheme",
                                             "shape",
                                             "skip_bad",
                                             "split",
                                             "target",
                                             "target_accuracy",
                                             "threads",
                                             "threshold_boundary",
                                             "threshold_step",
                                             "time_limit",
                                             "weights"};

OptionReference parse_reference(std::string_view text) {
  const size_t equals = text.find('=');
  return {text.substr(0, equals), equals == std::string_view::npos ? "" : text.substr(equals + 1)};
}

}  // namespace

std::string spell_options(std::string_view message, const OptionSpeller& spell) {
  std::string result;
  for (;;) {
    const size_t open = message.find('`');
    const size_t close = open == std::string_view::npos ? open : message.find('`', open + 1);
    if (close == std::string_view::npos) return result.append(message);
    const OptionReference option = parse_reference(message.substr(open + 1, close - open - 1));
    const bool is_option = std::ranges::count(kOptionNames, option.name) > 0;
    result.append(message.substr(0, open)).append(is_option ? spell(option) : "`");
    message.remove_prefix((is_option ? close : open) + 1);
  }
}

std::string spell_as_flag(const OptionReference& option) {
  std::string flag = "--" + std::string(option.name);
  std::ranges::replace(flag, '_', '-');
  return option.value.empty() ? flag : flag.append(" ").append(option.value);
}

std::vector<std::string> Error::options() const {
  std::vector<std::string> names;
  spell_options(what(),
                [&](const OptionReference& option) { return names.emplace_back(option.name); });
  return names;
}

}  // namespace octavo
