// Tables for spreadsheets, as RFC 4180 has them.
#pragma once

#include <concepts>
#include <string>
#include <vector>

namespace octavo {

class CsvCell {
 public:
  // Text is quoted. Where a spreadsheet would take it for a formula, an apostrophe goes before it.
  CsvCell(const std::string& text);
  CsvCell(const char* text) : CsvCell(std::string(text)) {}

  CsvCell(double number);
  template <std::integral T>
  CsvCell(T number) : encoded_(std::to_string(number)) {}

  const std::string& encoded() const { return encoded_; }

 private:
  std::string encoded_;
};

// One line, with its end.
std::string csv_row(const std::vector<CsvCell>& cells);

}  // namespace octavo
