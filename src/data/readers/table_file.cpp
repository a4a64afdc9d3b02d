// A CSV file of numbers as a dataset: a row is a sample, and a column is a feature or the label.
#include <algorithm>
#include <cmath>
#include <set>

#include "base/error.h"
#include "base/progress.h"
#include "base/text.h"
#include "data/datasets/row_dataset.h"
#include "data/files/paths.h"
#include "data/files/text_file.h"
#include "data/readers/list_line.h"
#include "data/readers/readers.h"

namespace octavo {
namespace {

bool is_number(const std::string& field) { return parse_number(field).has_value(); }

// A comma may be a decimal comma, so any other separator takes priority.
char separator_of(std::string_view line) {
  for (const char separator : {'\t', ';', '|', ','}) {
    if (line.find(separator) != line.npos) return separator;
  }
  return ' ';
}

// Returns the lines other than comments. These need a space after the '#', because of "#N/A".
std::vector<Line> table_lines(std::string_view text) {
  std::vector<Line> lines = nonblank_lines(text);
  std::erase_if(lines,
                [](const Line& line) { return line.text == "#" || line.text.starts_with("# "); });
  return lines;
}

class TableReader {
 public:
  TableReader(const std::string& path, OpenContext& context) : path_(path), context_(context) {}

  std::shared_ptr<Dataset> read() {
    const std::string text = read_text(path_);
    std::vector<Line> lines = table_lines(text);
    separator_ = separator_of(lines.back().text);
    const Strings last_row = split_fields(lines.back().text, separator_);
    drop_titles(lines, last_row.size());
    read_header(lines[0].text, last_row);
    for (const Line& line : lines) {
      if (has_header_ && line.text == lines[0].text) continue;
      if (context_.try_entry(fmt::format("{}: line {}", path_, line.number),
                             [&] { add(line.text); }))
        table_.lines.push_back(line.number);
    }
    if (table_.lines.empty() || features_.empty())
      fail("{}: the table has no rows of features", path_);
    const int64_t rows = std::ssize(table_.lines);
    if (label_column_) {
      table_.labels.emplace(as_stored_array(Tensor::of({rows}, label_values())), rows);
    } else if (!context_.options().labels.empty()) {
      table_.labels = read_row_labels(context_.options().labels, rows);
    }
    table_.path = path_;
    table_.arrays = {as_stored_array(Tensor::of({rows, std::ssize(features_) / rows}, features_))};
    table_.input_kind = SampleInput::Kind::kValues;
    return std::make_shared<RowDataset>(std::move(table_));
  }

 private:
  // Above the header, there may be lines of words with fewer fields than the table.
  void drop_titles(std::vector<Line>& lines, size_t columns) const {
    const auto table = std::ranges::find_if(lines, [&](const Line& line) {
      const Strings fields = split_fields(line.text, separator_);
      return fields.size() >= columns || std::ranges::any_of(fields, is_number);
    });
    for (const Line& line : std::span(lines.begin(), table)) {
      warn(context_.observer(), fmt::format("{}: line {}: '{}' is taken as a heading", path_,
                                            line.number, excerpt(line.text)));
    }
    lines.erase(lines.begin(), table);
  }

  void read_header(std::string_view line, const Strings& last_row) {
    titles_ = split_fields(line, separator_);
    // One word above a number makes a header, since pandas gives untitled columns numeric titles.
    const auto is_word = [&](size_t i) { return !is_number(titles_[i]); };
    for (size_t i = 0; i < std::min(titles_.size(), last_row.size()); ++i)
      has_header_ = has_header_ || (is_word(i) && is_number(last_row[i]));
    // These are the titles that pandas writes for its index column.
    has_index_ = has_header_ && (titles_[0].empty() || titles_[0] == "Unnamed: 0");
    const std::string& asked = context_.options().labels;
    const Strings wanted =
        asked.empty() ? Strings{"label", "labels", "target", "class"} : Strings{lower_case(asked)};
    for (size_t i = 0; has_header_ && i < titles_.size(); ++i) {
      if (std::ranges::count(wanted, lower_case(titles_[i])) > 0) label_column_ = i;
    }
    if (!asked.empty() && !label_column_ && !is_file(asked)) {
      fail("{}: the labels '{}' are neither a column of it nor a file{}", path_, asked,
           suggestion(asked, titles_));
    }
  }

  void add(std::string_view line) {
    const Strings fields = split_fields(line, separator_);
    if (fields.size() != titles_.size()) {
      fail("it has {} values, but the first line has {}; fill in what is missing", fields.size(),
           titles_.size());
    }
    std::vector<double> row;
    for (size_t i = has_index_ ? 1 : 0; i < fields.size(); ++i) {
      if (i != label_column_) row.push_back(number_in(fields, i));
    }
    if (label_column_ && fields[*label_column_].empty()) fail("it has no label");
    if (label_column_) labels_.push_back(fields[*label_column_]);
    features_.insert(features_.end(), row.begin(), row.end());
  }

  double number_in(const Strings& fields, size_t column) const {
    if (const std::optional<double> value = parse_number(fields[column]);
        value && std::isfinite(*value))
      return *value;
    fail("column {} has '{}', which is not a number such as 3 or 0.25; {}",
         has_header_ ? "'" + excerpt(titles_[column]) + "'" : std::to_string(column + 1),
         excerpt(fields[column]),
         fields[column].find(',') != std::string::npos ? "save it with decimal points"
         : fields[column].empty()                      ? "fill in what is missing"
                                  : "correct it, remove the column, or give its title as `labels`");
  }

  std::vector<double> label_values() {
    const bool are_names = std::ranges::none_of(labels_, is_number);
    const std::set<std::string> names(labels_.begin(), labels_.end());
    if (are_names)
      table_.classes = {.class_names = {names.begin(), names.end()}, .numbered_by_order = true};
    std::vector<double> values;
    for (const std::string& label : labels_) {
      const Strings& sorted = table_.classes.class_names;
      const auto place =
          static_cast<double>(std::ranges::lower_bound(sorted, label) - sorted.begin());
      values.push_back(are_names ? place : parse_number(label).value_or(NAN));
      if (std::isfinite(values.back())) continue;
      fail("{}: line {}: the label '{}' is not a number, as on other lines", path_,
           table_.lines[values.size() - 1], excerpt(label));
    }
    return values;
  }

  const std::string& path_;
  OpenContext& context_;
  char separator_ = ',';
  Strings titles_;
  bool has_header_ = false;
  bool has_index_ = false;
  std::optional<size_t> label_column_;
  std::vector<double> features_;
  Strings labels_;
  RowDataset table_;
};

}  // namespace

bool is_table_file(const std::string& path, const std::string& root) {
  if (!has_extension(path, {"csv", "tsv", "txt"})) return false;
  const std::string text = read_text(path);
  const std::vector<Line> lines = table_lines(text);
  if (lines.empty()) return false;
  const std::string_view last = lines.back().text;
  const Strings fields = split_fields(last, separator_of(last));
  const auto is_numeric = [](const std::string& field) {
    return is_number(field) || field.find_first_not_of("0123456789+-.,eE") == field.npos;
  };
  // A path and a label may be all of a list's line, so one number is not enough beside a word.
  const int64_t numbers = std::ranges::count_if(fields, is_numeric);
  return (numbers == std::ssize(fields) || (numbers > 1 && 2 * numbers > std::ssize(fields))) &&
         std::ranges::none_of(fields, is_sample_name) &&
         !parse_list_line(last, root.empty() ? folder_of(path) : root);
}

std::shared_ptr<Dataset> open_table(const std::string& path, OpenContext& context) {
  return TableReader(path, context).read();
}

}  // namespace octavo
