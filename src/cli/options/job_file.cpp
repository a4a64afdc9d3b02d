// Reads a job file: options as YAML. This is the only file of the command line that uses yaml-cpp.
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <sstream>

#include "cli/options/arguments.h"
#include "cli/options/paths.h"
#include "cli/terminal/console.h"

namespace octavo::cli {
namespace {

constexpr std::streamsize kMaxBytes = 1 << 20;  // For the file, and for it with aliases expanded.

constexpr Option kModel = {"model", OptionKind::kPath};
constexpr Option kInput = {"input", OptionKind::kPaths};

const Option* find_key(const Command& command, std::string_view key) {
  if (key == kModel.name && command.takes_model) return &kModel;
  if (key == kInput.name && command.takes_inputs) return &kInput;
  return key == "config" ? nullptr : command.find(key);
}

// "--Label_Offset" means label-offset.
std::string option_name(std::string key) {
  key.erase(0, key.find_first_not_of('-'));
  std::ranges::replace(key, '_', '-');
  return key == "o" ? "output" : in_lower_case(key);
}

Strings items_of(const YAML::Node& node) {
  if (node.IsScalar() && !node.Scalar().empty()) return {node.Scalar()};
  if (node.IsMap()) refuse("expected a value or a list, but found a mapping");
  if (node.size() == 0) refuse("the value is missing");
  Strings items;
  for (const auto& item : node) {
    if (!item.IsScalar()) refuse("a list must hold plain values");
    items.push_back(item.Scalar());
  }
  return items;
}

// Returns the option's values as they would be typed on the command line.
Strings values_of(const YAML::Node& node, const Option& option, const std::string& job_path) {
  if (option.is_path()) {
    Strings paths = items_of(node);
    if (paths.size() > 1 && option.kind == OptionKind::kPath)
      refuse("expected one path, but found a list");
    for (auto& path : paths) {
      const std::filesystem::path beside_job = std::filesystem::path(job_path).parent_path() / path;
      // Labels may also be "none", an array's key or a column's title.
      const bool may_be_word = option.name == "labels" && path.find_first_of("./") == path.npos;
      if (!may_be_word || std::filesystem::exists(beside_job)) path = beside_job;
    }
    return paths;
  }
  const auto as_text = [&](const YAML::Node& value) {
    const std::string text = joined(items_of(value), ",");
    return value.IsSequence() && option.name.ends_with("layout") ? "[" + text + "]" : text;
  };
  if (option.kind != OptionKind::kPerInput || !node.IsMap()) return {as_text(node)};
  Strings values;
  for (const auto& entry : node)
    values.push_back(entry.first.Scalar() + "=" + as_text(entry.second));
  return values;
}

// Mends what editors and web pages leave: lone carriage returns, and a no-break space after a key.
std::string read_text(const std::string& path) {
  std::ifstream file = open_input_file(path);
  std::string text(kMaxBytes, ' ');
  text.resize(file.read(text.data(), kMaxBytes).gcount());
  if (std::ssize(text) == kMaxBytes) refuse("{}: this is too large for a job file", path);
  if (text.find('\0') != std::string::npos) return text;  // UTF-16, which the parser decodes.
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  for (size_t at = 0; (at = text.find(":\u00A0", at)) != std::string::npos;)
    text.replace(at, 3, ": ");
  return text;
}

using Mark = YAML::Mark;
using Anchor = YAML::anchor_t;
using Style = YAML::EmitterStyle::value;

// Limits the size and depth of a document, with its aliases expanded, before a tree is built of it.
// It also stops the endless series of empty documents that yaml-cpp makes of a stray comma.
class SizeLimiter final : public YAML::EventHandler {
 public:
  explicit SizeLimiter(std::string path) : path_(std::move(path)) {}

  void OnDocumentStart(const Mark& mark) override {
    if (mark.pos == last_start_) refuse("{}:{}: not valid YAML here", path_, mark.line + 1);
    last_start_ = mark.pos;
  }
  void OnDocumentEnd() override {}
  void OnNull(const Mark& /*mark*/, Anchor anchor) override { add(anchor, 1); }
  void OnAlias(const Mark& /*mark*/, Anchor anchor) override {
    add(YAML::NullAnchor, sizes_[anchor]);
  }
  void OnScalar(const Mark& /*mark*/, const std::string& /*tag*/, Anchor anchor,
                const std::string& value) override {
    add(anchor, 1 + std::ssize(value));
  }
  void OnSequenceStart(const Mark& mark, const std::string& /*tag*/, Anchor anchor,
                       Style /*style*/) override {
    open(mark, anchor);
  }
  void OnMapStart(const Mark& mark, const std::string& /*tag*/, Anchor anchor,
                  Style /*style*/) override {
    open(mark, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  void add(Anchor anchor, int64_t size) {
    sizes_[anchor] = size;
    bytes_ += size;
    if (bytes_ > kMaxBytes) refuse("{}: with its aliases, this is too large for a job file", path_);
  }

  void open(const Mark& mark, Anchor anchor) {
    constexpr size_t kMaxDepth = 8;
    if (open_.size() == kMaxDepth) refuse("{}:{}: the nesting is too deep", path_, mark.line + 1);
    sizes_[anchor] = kMaxBytes;  // For an alias that lies inside what it names.
    open_.emplace_back(anchor, bytes_++);
  }

  void close() {
    sizes_[open_.back().first] = bytes_ - open_.back().second;
    open_.pop_back();
  }

  std::string path_;
  int last_start_ = -1;
  int64_t bytes_ = 0;
  std::map<Anchor, int64_t> sizes_;
  std::vector<std::pair<Anchor, int64_t>> open_;  // Open collections, with bytes_ at their starts.
};

YAML::Node load(const std::string& path) {
  std::vector<YAML::Node> documents;
  try {
    const std::string text = read_text(path);
    std::istringstream stream(text);
    YAML::Parser parser(stream);
    for (SizeLimiter limiter(path); parser.HandleNextDocument(limiter);) {
    }
    documents = YAML::LoadAll(text);
  } catch (const YAML::Exception& error) {
    refuse("{}:{}: not valid YAML: {}", path, error.mark.line + 1, error.msg);
  }
  std::erase_if(documents, [](const YAML::Node& document) { return document.IsNull(); });
  if (documents.size() > 1) refuse("{}: there are several YAML documents; keep one", path);
  if (documents.empty() || !documents[0].IsMap()) {
    refuse("{}: expected lines of 'option: value', such as 'preset: imagenet'", path);
  }
  return documents[0];
}

}  // namespace

void add_job_file(const std::string& path, const Command& command,
                  const std::vector<Command>& commands, Arguments& arguments) {
  std::set<std::string> seen;
  for (const auto& entry : load(path)) {
    const std::string place = fmt::format("{}:{}", path, entry.first.Mark().line + 1);
    const std::string key = option_name(entry.first.Scalar());
    if (!seen.insert(key).second) refuse("{}: the key '{}' is repeated", place, key);
    if (const Option* option = find_key(command, key)) {
      if (arguments.has(key)) continue;
      with_error_prefix(fmt::format("{}: {}", place, key),
                        [&] { arguments.set(key, values_of(entry.second, *option, path)); });
    } else if (std::ranges::any_of(commands, [&](auto& other) { return find_key(other, key); })) {
      report("warning", fmt::format("{}: {} does not use '{}'", place, command.name, key));
    } else {
      Strings keys = command.option_names();
      keys.emplace_back(kModel.name);
      refuse("{}: unknown key '{}'{}", place, entry.first.Scalar(), did_you_mean(key, keys));
    }
  }
}

}  // namespace octavo::cli
