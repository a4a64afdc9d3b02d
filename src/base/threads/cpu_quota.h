// The CPU quota of a process's control groups, in version 1 or 2.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace octavo {

// In cores, rounded up: the lowest of its own groups and all that hold those. `membership` is the
// file that lists its groups, and `root` is where they are mounted.
std::optional<int64_t> cpu_quota(const std::string& membership = "/proc/self/cgroup",
                                 const std::string& root = "/sys/fs/cgroup");

}  // namespace octavo
