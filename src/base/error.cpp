#include "base/error.h"

#include "base/fatal_error.h"
#include "base/limits.h"

namespace octavo {

void detail::throw_error(ErrorKind kind, fmt::string_view format, fmt::format_args args) {
  throw Error(kind, fmt::vformat(format, args));
}

void detail::assertion_failed(const char* condition, const char* file, int line) {
  throw Error(ErrorKind::kInternal,
              fmt::format("internal error: '{}' does not hold at {}:{}; please report this",
                          condition, file, line));
}

void rethrow_at(std::string_view place, const Error& error) {
  if (error.kind() == ErrorKind::kInterrupted) throw error;
  const std::string message = fmt::format("{}: {}", place, error.what());
  if (dynamic_cast<const OutOfMemory*>(&error) != nullptr) throw OutOfMemory(message);
  if (dynamic_cast<const FatalError*>(&error) != nullptr) throw FatalError(message);
  throw Error(error.kind(), message);
}

void out_of_memory(uint64_t bytes) {
  throw OutOfMemory(
      fmt::format("out of memory{}; free some, or use a smaller shape or batch, or fewer threads",
                  bytes >> 20 == 0 ? "" : fmt::format(": could not get {} MB", bytes >> 20)));
}

void Limit::refuse(uint64_t amount, std::string_view what, std::string_view remedy) const {
  unsupported("{}: {} {}, past the limit of {}; {}", what, amount, unit, max,
              remedy.empty() ? "check that the file is not damaged" : remedy);
}

}  // namespace octavo
