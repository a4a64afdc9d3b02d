// Faults that no handler of exceptions sees, and that would otherwise end the program in silence.
#pragma once

namespace octavo::cli {

inline constexpr const char* kOutOfMemory =
    "out of memory; try a smaller --shape or --batch, or fewer --threads";

// From here on, a mapped file that is cut short, or a lack of memory where nothing may throw, ends
// the process with a message and status 2. With `json`, the message is also printed as an object.
void explain_sudden_ends(bool json);

}  // namespace octavo::cli
