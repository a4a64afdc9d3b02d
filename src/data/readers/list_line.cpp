#include "data/readers/list_line.h"

#include <algorithm>

#include "base/text.h"
#include "data/files/paths.h"

namespace octavo {
namespace {

// Bounds the search for a path, which tries every run of fields.
constexpr size_t kMaxFields = 24;

struct Field {
  std::string text;
  size_t begin = 0;  // In the line.
  size_t end = 0;
};

// Reads a quoted field, in which a doubled quote stands for one. Returns where it ends, or npos.
size_t read_quoted(std::string_view line, size_t begin, std::string& text) {
  const char quote = line[begin];
  for (size_t i = begin + 1; i < line.size(); ++i) {
    if (line[i] == quote && (++i == line.size() || line[i] != quote)) return i;
    text += line[i];
  }
  return line.npos;
}

std::vector<Field> split_line(std::string_view line, char separator) {
  const std::string ends = separator == ' ' ? " \t" : std::string(1, separator);
  const std::string_view padding = separator == '\t' ? " " : " \t";
  std::vector<Field> fields;
  for (size_t at = line.find_first_not_of(padding); at < line.size();) {
    Field field{{}, at, std::min(line.find_first_of(ends, at), line.size())};
    const bool opens = line[at] == '"' || line[at] == '\'';
    const size_t closed = opens ? read_quoted(line, at, field.text) : line.npos;
    const size_t end = std::min(line.find_first_of(ends, closed), line.size());
    if (closed != line.npos && trim(line.substr(closed, end - closed)).empty()) {
      field.end = end;
      field.text = std::string(trim(field.text));
    } else {
      field.text = trim(line.substr(at, field.end - at));
    }
    at = line.find_first_not_of(padding, field.end + 1);
    fields.push_back(std::move(field));
  }
  return fields;
}

// Replaces the no-break spaces with which some programs pad their exports.
std::string with_plain_spaces(std::string_view line) {
  std::string plain(line);
  for (size_t at = 0; (at = plain.find("\xc2\xa0", at)) != plain.npos;) plain.replace(at, 2, " ");
  return plain;
}

std::optional<ListLine> parse_with(std::string_view line, char separator, const std::string& root) {
  const std::vector<Field> fields = split_line(line, separator);
  const size_t count = std::min(fields.size(), kMaxFields);
  for (size_t first = 0; first < count; ++first) {
    // The tail of a path with spaces could name another file, so only a label may come before.
    if (separator == ' ' && first > 0 && (first > 1 || fields[0].text.find('/') != line.npos))
      break;
    for (size_t last = count; last-- > first;) {
      const size_t begin = fields[first].begin;
      const std::string written(last == first ? fields[first].text
                                              : trim(line.substr(begin, fields[last].end - begin)));
      ListLine parsed{find_file(root, written), separator, {}, first};
      if (parsed.path.empty()) continue;
      for (size_t i = 0; i < fields.size(); ++i) {
        if (i <= first || i > last) parsed.fields.push_back(i == first ? written : fields[i].text);
      }
      return parsed;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<ListLine> parse_list_line(std::string_view line, const std::string& root) {
  for (const char separator : {'\t', ';', ',', '|', ' '}) {
    if (separator != ' ' && line.find(separator) == line.npos) continue;
    if (std::optional<ListLine> parsed = parse_with(line, separator, root)) return parsed;
  }
  const std::string plain = with_plain_spaces(line);
  return plain == line ? std::nullopt : parse_list_line(plain, root);
}

std::vector<std::string> split_fields(std::string_view line, char separator) {
  std::vector<std::string> texts;
  for (Field& field : split_line(line, separator)) texts.push_back(std::move(field.text));
  return texts;
}

}  // namespace octavo
