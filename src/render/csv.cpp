#include "render/csv.h"

#include <fmt/core.h>

#include "render/escaping.h"

namespace octavo {

CsvCell::CsvCell(const std::string& text) : encoded_("\"") {
  const std::string visible = visible_text(text);
  const size_t start = visible.find_first_not_of(' ');
  if (start != visible.npos && start == visible.find_first_of("=+-@")) encoded_ += '\'';
  for (const char c : visible) encoded_.append(c == '"' ? 2 : 1, c);
  encoded_ += '"';
}

CsvCell::CsvCell(double number) : encoded_(fmt::format("{:.6g}", number)) {}

std::string csv_row(const std::vector<CsvCell>& cells) {
  std::string line;
  for (const CsvCell& cell : cells) line += (line.empty() ? "" : ",") + cell.encoded();
  return line + "\r\n";
}

}  // namespace octavo
