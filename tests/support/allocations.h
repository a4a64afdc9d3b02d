#pragma once

#include <cstdint>

#include "base/function_ref.h"

namespace octavo::testing {

// How often any thread calls operator new while `body` runs. Every block of Octavo's has an owner
// that comes from there.
int64_t allocations_in(FunctionRef<void()> body);

// What the heap has handed out and not got back.
size_t heap_bytes();

}  // namespace octavo::testing
