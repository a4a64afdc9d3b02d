// List files: a sample per line, with or without a label.
#include <algorithm>
#include <array>
#include <cmath>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/progress.h"
#include "base/text.h"
#include "data/files/paths.h"
#include "data/files/text_file.h"
#include "data/images/image.h"
#include "data/readers/list_line.h"
#include "data/readers/readers.h"

namespace octavo {
namespace {

struct Row {
  int64_t line = 0;
  std::string path;
  std::string label;
};

enum class LabelForm { kAbsent, kClassNumber, kNumber, kName, kFile };

// Returns the part of a line that ends in a sample's extension, or "" if there is none.
std::string_view apparent_path(std::string_view line) {
  for (size_t end = 0; end < line.size();) {
    end = std::min(line.find_first_of(" \t,;|\"'", end + 1), line.size());
    const std::string_view head = line.substr(0, end);
    if (is_sample_name(head)) return trim(head.substr(head.find_last_of("\t,;|\"") + 1));
    if (end > 4096) break;
  }
  return {};
}

// A file's name may start with '#' too.
bool is_comment(std::string_view line, const std::string& root) {
  const std::string_view path = apparent_path(line);
  return line.starts_with('#') && (!path.starts_with('#') || find_file(root, path).empty());
}

[[noreturn]] void fail_to_find(std::string_view line, const std::string& root) {
  const std::string_view path = apparent_path(line);
  fail("{} in '{}'; paths are relative to the list file, or to `data_root`",
       path.empty() ? fmt::format("no part of '{}' names a file", excerpt(line))
                    : fmt::format("there is no file '{}'", excerpt(path)),
       root.empty() ? "." : root);
}

// Returns the index of the field that the header calls the label, if there is one.
std::optional<size_t> label_column(std::string_view header, const ListLine& line) {
  const std::vector<std::string> titles = split_fields(lower_case(header), line.separator);
  if (titles.size() < line.fields.size()) return std::nullopt;
  for (const char* title : {"label", "labels", "label_id", "class_id", "class_index", "class",
                            "target", "category_id", "category", "y"}) {
    const auto column = static_cast<size_t>(std::ranges::find(titles, title) - titles.begin());
    if (column < titles.size() && column != line.path_field) return column;
  }
  return std::nullopt;
}

std::string label_text(const ListLine& line, std::string_view header) {
  if (const std::optional<size_t> column = label_column(header, line)) {
    return *column < line.fields.size() ? line.fields[*column] : "";
  }
  std::vector<std::string> others;
  for (size_t i = 0; i < line.fields.size(); ++i) {
    if (i != line.path_field && !line.fields[i].empty()) others.push_back(line.fields[i]);
  }
  const bool one_name = line.separator == ' ' && line.path_field == 0 && !others.empty() &&
                        !parse_number(others.front()) && !parse_number(others.back());
  if (others.size() > 1 && !one_name) {
    fail("any of '{}' could be the label; keep one, or add a header that calls one 'label'",
         excerpt(join(others, "', '")));
  }
  return join(others, " ");
}

// A line such as "3 cats.jpg" is read as one path if that file exists. Returns the other file that
// it could mean, such as "cats.jpg" with the label 3, or "" if there is none.
std::string other_reading(std::string_view text, const ListLine& line, const std::string& root) {
  const size_t label_end = text.find(line.separator);
  if (line.fields.size() > 1 || line.fields[0] != text || label_end == text.npos) return {};
  return find_file(root, trim(text.substr(label_end + 1)));
}

// Before the first sample, lines that name none are a title or a header.
std::vector<Row> read_rows(const std::string& path, const std::string& root, OpenContext& context) {
  constexpr size_t kMaxHeadings = 10;
  constexpr size_t kMaxLineBytes = 1 << 16;
  const std::string text = read_text(path);
  const std::vector<Line> lines = nonblank_lines(text);
  std::vector<Line> headings;
  std::vector<Row> rows;
  std::string_view header;
  bool started = false;
  bool warned = false;
  for (const Line& line : lines) {
    if (line.text.size() > kMaxLineBytes) {
      fail(
          "{}: line {}: it has {} bytes, which is too many for a path and a label; is this a list?",
          path, line.number, line.text.size());
    }
    // Lists that were joined repeat their header.
    if (is_comment(line.text, root) || line.text == header) continue;
    const std::optional<ListLine> parsed = parse_list_line(line.text, root);
    // A title may well mention the list's own name.
    const bool names_sample = parsed && file_name_of(parsed->path) != file_name_of(path);
    started = started || names_sample || !apparent_path(line.text).empty();
    if (!started) {
      headings.push_back(line);
      header = line.text;
      if (headings.size() > kMaxHeadings) break;
      continue;
    }
    context.try_entry(fmt::format("{}: line {}", path, line.number), [&] {
      if (!names_sample) fail_to_find(line.text, root);
      rows.push_back({line.number, parsed->path, label_text(*parsed, header)});
      const std::string other = warned ? "" : other_reading(line.text, *parsed, root);
      if (other.empty()) return;
      warned = true;
      warn(context.observer(), fmt::format("{}: line {}: '{}' is taken as one path, but could be a "
                                           "label and the file '{}'; put the path in quotes",
                                           path, line.number, excerpt(line.text), other));
    });
  }
  for (const Line& line : headings) {
    const std::string place = fmt::format("{}: line {}", path, line.number);
    if (!started) at_place(place, [&] { fail_to_find(line.text, root); });
    warn(context.observer(),
         fmt::format("{}: '{}' is taken as a heading", place, excerpt(line.text)));
  }
  return rows;
}

LabelForm form_of(const std::string& label) {
  if (label.empty()) return LabelForm::kAbsent;
  if (parse_whole_number(label)) return LabelForm::kClassNumber;
  if (is_sample_name(label)) return LabelForm::kFile;
  // What only looks like a number, such as "1,5", must not pass for a class's name.
  const bool numeric = label.find_first_not_of("0123456789+-.,' ") == label.npos;
  return numeric || parse_number(label) ? LabelForm::kNumber : LabelForm::kName;
}

// Returns the form that most labels have. A label of another form is an error on its line.
LabelForm commonest_form(const std::vector<Row>& rows) {
  std::array<int64_t, 5> counts{};
  for (const Row& row : rows) ++counts[static_cast<size_t>(form_of(row.label))];
  // Regression targets are often whole numbers, but a lone fraction among classes is a mistake.
  int64_t& whole = counts[static_cast<size_t>(LabelForm::kClassNumber)];
  int64_t& other = counts[static_cast<size_t>(LabelForm::kNumber)];
  if (other >= whole || (other > 1 && 10 * other >= whole)) other += std::exchange(whole, 0);
  const auto most = std::max_element(counts.begin() + 1, counts.end());
  return *most == 0 ? LabelForm::kAbsent : static_cast<LabelForm>(most - counts.begin());
}

Strings sorted_class_names(const std::vector<Row>& rows) {
  std::set<std::string> names;
  for (const Row& row : rows) {
    if (form_of(row.label) == LabelForm::kName) names.insert(row.label);
  }
  return {names.begin(), names.end()};
}

Annotation named_label(const std::string& label, const Strings& sorted) {
  const auto found = std::ranges::lower_bound(sorted, label);
  if (found == sorted.end() || *found != label)
    fail("the label '{}' is not a class name, as on other lines", excerpt(label));
  return {found - sorted.begin()};
}

Annotation numeric_label(const std::string& label, LabelForm form, const ClassNames& names) {
  if (form == LabelForm::kNumber) {
    const std::optional<double> value = parse_number(label);
    if (!value || !std::isfinite(*value)) {
      fail("the label '{}' is not a number such as 3 or 0.25", excerpt(label));
    }
    return {.target = Tensor::scalar(*value)};
  }
  std::optional<int64_t> number = parse_whole_number(label);
  if (!number) number = names.find(label);
  if (!number) fail("the label '{}' is not a class number, as on other lines", excerpt(label));
  return {.label = number};
}

}  // namespace

FileSet read_list_file(const std::string& path, const std::string& root, OpenContext& context) {
  const std::string base = root.empty() ? folder_of(path) : root;
  const std::vector<Row> rows = read_rows(path, base, context);
  const LabelForm form = commonest_form(rows);
  FileSet set{path};
  if (form == LabelForm::kName) set.info = {sorted_class_names(rows), true};
  for (const Row& row : rows) {
    context.try_entry(fmt::format("{}: line {}", path, row.line), [&] {
      FileEntry entry{row.path, row.line};
      if (form != LabelForm::kAbsent && row.label.empty()) {
        fail("there is no label, though other lines have one");
      } else if (form == LabelForm::kFile) {
        entry.label_file = find_file(base, row.label);
        if (entry.label_file.empty()) fail_to_find(row.label, base);
        set.kind = has_image_extension(row.label) ? LabelKind::kMask : LabelKind::kValues;
      } else if (form != LabelForm::kAbsent) {
        entry.truth = form == LabelForm::kName
                          ? named_label(row.label, set.info.class_names)
                          : numeric_label(row.label, form, context.class_names());
        set.kind = entry.truth.label ? LabelKind::kClass : LabelKind::kValues;
      }
      set.entries.push_back(std::move(entry));
    });
  }
  return set;
}

}  // namespace octavo
