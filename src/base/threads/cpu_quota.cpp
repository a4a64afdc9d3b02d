#include "base/threads/cpu_quota.h"

#include <algorithm>
#include <fstream>
#include <set>

#include "base/shape.h"

namespace octavo {
namespace {

// The paths of the groups that can limit CPU time, and of all their parents. A container sees its
// own group as the root.
std::set<std::string> groups_in(const std::string& membership) {
  std::set<std::string> groups = {""};
  std::ifstream file(membership);
  for (std::string line; std::getline(file, line);) {
    // Each line is "number:controllers:path", with no controllers in version 2.
    const size_t start = line.find(':') + 1;
    const size_t end = line.find(':', start);
    if (end == std::string::npos) continue;
    const std::string controllers = "," + line.substr(start, end - start) + ",";
    if (end != start && controllers.find(",cpu,") == std::string::npos) continue;
    for (std::string path = line.substr(end + 1); path.starts_with('/');
         path.resize(path.rfind('/')))
      groups.insert(path);
  }
  return groups;
}

}  // namespace

std::optional<int64_t> cpu_quota(const std::string& membership, const std::string& root) {
  std::optional<int64_t> cores;
  const auto consider = [&](std::istream& quotas, std::istream& periods) {
    int64_t quota = 0;
    int64_t period = 0;
    if (quotas >> quota && periods >> period && quota > 0 && period > 0)
      cores = std::min(cores.value_or(INT64_MAX), ceil_div(quota, period));
  };
  for (const std::string& group : groups_in(membership)) {
    std::ifstream both(root + group + "/cpu.max");
    consider(both, both);
    for (const char* controller : {"/cpu", "/cpu,cpuacct"}) {
      const std::string folder = (root + controller).append(group);
      std::ifstream quotas(folder + "/cpu.cfs_quota_us");
      std::ifstream periods(folder + "/cpu.cfs_period_us");
      consider(quotas, periods);
    }
  }
  return cores;
}

}  // namespace octavo
