// Starts threads, and reports a failure to do so as an Octavo error.
#pragma once

#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "base/fatal_error.h"

namespace octavo {

// Appends a thread that runs `body`. Throws a FatalError if the system cannot start one.
template <class Body>
void start_thread(std::vector<std::thread>& threads, Body body) {
  try {
    threads.emplace_back(std::move(body));
  } catch (const std::system_error&) {
    throw FatalError(
        "cannot start a thread: out of memory, or at the limit on processes; use fewer threads");
  }
}

}  // namespace octavo
