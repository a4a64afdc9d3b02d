// Writes the rows of CSV files (RFC 4180) that are safe to open in a spreadsheet.
#pragma once

#include <concepts>
#include <string>
#include <vector>

namespace octavo {

class CsvCell {
 public:
  // Text is quoted, and its control characters become \xNN. An apostrophe goes before text that a
  // spreadsheet would take for a formula: text that starts with =, +, - or @, after any spaces.
  CsvCell(const std::string& text);
  CsvCell(const char* text) : CsvCell(std::string(text)) {}

  CsvCell(double number);  // Keeps six significant digits.
  template <std::integral T>
  CsvCell(T number) : encoded_(std::to_string(number)) {}

  const std::string& encoded() const { return encoded_; }

 private:
  std::string encoded_;
};

// Returns one row, with CR LF at its end.
std::string csv_row(const std::vector<CsvCell>& cells);

}  // namespace octavo
