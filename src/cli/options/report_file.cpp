#include "cli/options/report_file.h"

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "cli/options/paths.h"
#include "cli/terminal/console.h"

namespace octavo::cli {
namespace {

// Quotes a word only if a shell would need that.
std::string shell_word(const std::string& word) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("-_./,:=+@").find(c) != std::string::npos;
  };
  const bool safe = !word.empty() && word[0] != '=' && std::ranges::all_of(word, plain);
  return safe ? word : shell_quoted(word);
}

// Applies shareable_path() to PATH, --OPTION=PATH or NAME=PATH. A layer's name may start with a
// slash too, and is left alone because its folder does not exist.
std::string shareable_word(const std::string& word) {
  const std::filesystem::path path = word;
  std::error_code ignored;
  const bool is_file =
      std::filesystem::exists(path, ignored) ||
      (path.parent_path() != "/" && std::filesystem::exists(path.parent_path(), ignored));
  if (is_file) return shareable_path(word);
  const size_t start = word.find('=') + 1;
  return start == 0 ? word : word.substr(0, start) + shareable_word(word.substr(start));
}

std::string last_name_in(std::string path) {
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  return path.substr(path.rfind('/') + 1);
}

}  // namespace

Option report_option() {
  return {"report", OptionKind::kPath, "FILE", "write an HTML page of the results, layer by layer"};
}

Option report_images_option() {
  return {"report-images", OptionKind::kFlag, "",
          "put thumbnails of the samples that changed most in it"};
}

void check_report_file(const Arguments& arguments) {
  if (arguments.flag("report-images") && !arguments.has("report"))
    refuse("--report-images goes with --report");
  check_output_file(arguments, "report", {".html", ".htm"});
}

void write_report(const Arguments& arguments,
                  const std::function<std::string(const ReportOptions&)>& make_page) {
  if (!arguments.has("report")) return;
  ReportOptions options{.title = last_name_in(arguments.text("model")),
                        .command = "octavo",
                        .observer = console_observer(),
                        .images = arguments.flag("report-images")};
  for (const std::string& word : arguments.all("words"))
    options.command += " " + shell_word(shareable_word(word));
  const std::string page = make_page(options);
  const InterruptGuard guard;
  save_report(arguments.text("report"), page);
}

}  // namespace octavo::cli
