// Reads the CPU quota that a container sets through Linux control groups (cgroups v1 or v2).
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace octavo {

// Returns the lowest quota of the process's groups and their ancestors, in cores, rounded up, or
// nothing if none has one. `membership` lists the groups, and `root` is where they are mounted.
std::optional<int64_t> cpu_quota(const std::string& membership = "/proc/self/cgroup",
                                 const std::string& root = "/sys/fs/cgroup");

}  // namespace octavo
