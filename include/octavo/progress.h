// Callbacks for the progress and warnings of long-running work. The library itself never prints.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "octavo/export.h"

namespace OCTAVO_PUBLIC octavo {

// Any callback may be empty. Calls come from any thread, but never two at once.
struct Observer {
  // `stage` names the work in hand, of which `done` of `total` units are finished. A total of 0 is
  // unknown. Return false to cancel: the work then throws an Error of kind kInterrupted.
  std::function<bool(std::string_view stage, int64_t done, int64_t total)> progress;
  std::function<void(std::string_view message)> warning;
  // Reports a choice that Octavo made, such as which split of a dataset it uses.
  std::function<void(std::string_view message)> note;
};

}  // namespace octavo
