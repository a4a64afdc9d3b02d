// The exception that Octavo throws, and how its messages refer to options.
#pragma once

#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "octavo/export.h"

namespace OCTAVO_PUBLIC octavo {

enum class ErrorKind {
  kBadInput,     // A file, an option or a tensor is wrong.
  kUnsupported,  // The input is valid, but Octavo does not handle it.
  kInterrupted,  // The caller cancelled the work.
  kInternal,     // A fault in Octavo itself.
};

// The one exception type that Octavo throws, apart from the standard library's std::bad_alloc. Its
// message says where, what was found and what to do.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  ErrorKind kind() const noexcept { return kind_; }
  // The names of the options that the message refers to, in its order.
  std::vector<std::string> options() const;

 private:
  ErrorKind kind_;
};

// Errors, warnings and findings refer to an option by its name in backquotes, such as `shape`, or
// with a value, such as `range=0to1`. The name is the command line's, with _ for -, and may differ
// from that of the C++ member. A front end shows each reference in its own spelling.
struct OptionReference {
  std::string_view name;
  std::string_view value;  // Empty if the message gives none.
};
using OptionSpeller = std::function<std::string(const OptionReference&)>;

// Returns `message` with each reference to an option replaced by what `spell` gives for it.
std::string spell_options(std::string_view message, const OptionSpeller& spell);
// The command line's spelling, such as "--label-offset 1".
std::string spell_as_flag(const OptionReference& option);

}  // namespace octavo
