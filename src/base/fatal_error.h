// Errors that must stop a job even if it skips bad samples.
#pragma once

#include <cstdint>
#include <string>

#include "octavo/error.h"

namespace octavo {

// A fault of the machine or of the whole job, such as a lack of memory. It says nothing about the
// file at hand, so code that skips bad entries must let it through. at_place() keeps the type.
class FatalError : public Error {
 public:
  explicit FatalError(const std::string& message) : Error(ErrorKind::kBadInput, message) {}
};

class OutOfMemory : public FatalError {
 public:
  using FatalError::FatalError;
};

// Whether an error is the fault of the entry that was being read.
inline bool can_skip(const Error& error) {
  return (error.kind() == ErrorKind::kBadInput || error.kind() == ErrorKind::kUnsupported) &&
         dynamic_cast<const FatalError*>(&error) == nullptr;
}

// Throws OutOfMemory. `bytes` is what was asked for, or 0 if that is not known.
[[noreturn]] void out_of_memory(uint64_t bytes = 0);

}  // namespace octavo
