#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "octavo/export.h"

namespace OCTAVO_PUBLIC octavo {

// Where long-running work reports to. Any callback may be empty. Calls come from any thread,
// but never two at once.
struct Observer {
  // Return false to cancel: the work then throws an Error of kind kInterrupted.
  std::function<bool(std::string_view stage, int64_t done, int64_t total)> progress;
  std::function<void(std::string_view message)> warning;
  std::function<void(std::string_view message)>
      note;  // Of a choice that was made, such as a split.
};

}  // namespace octavo
