#include "base/threads/cpu_quota.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <map>

namespace octavo {
namespace {

std::optional<int64_t> quota_with(const std::map<std::string, std::string>& files) {
  const std::filesystem::path root =
      std::filesystem::path(::testing::TempDir()) /
      ::testing::UnitTest::GetInstance()->current_test_info()->name();
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  }
  const std::optional<int64_t> quota = cpu_quota(root / "membership", root);
  std::filesystem::remove_all(root);
  return quota;
}

TEST(CpuQuota, IsTheLowestOfAGroupAndItsParents) {
  EXPECT_EQ(quota_with({{"membership", "0::/pods/one/app\n"},
                        {"pods/cpu.max", "800000 100000"},
                        {"pods/one/cpu.max", "250000 100000"},
                        {"pods/one/app/cpu.max", "max 100000"},
                        {"pods/other/cpu.max", "100000 100000"}}),
            3);
}

TEST(CpuQuota, ReadsVersion1) {
  EXPECT_EQ(quota_with({{"membership", "5:cpuset:/small\n4:cpu,cpuacct:/job\n"},
                        {"cpu,cpuacct/cpu.cfs_quota_us", "-1"},
                        {"cpu,cpuacct/cpu.cfs_period_us", "100000"},
                        {"cpu,cpuacct/small/cpu.cfs_quota_us", "100000"},
                        {"cpu,cpuacct/small/cpu.cfs_period_us", "100000"},
                        {"cpu,cpuacct/job/cpu.cfs_quota_us", "200000"},
                        {"cpu,cpuacct/job/cpu.cfs_period_us", "100000"}}),
            2);
}

TEST(CpuQuota, IsAbsentWithoutALimit) {
  EXPECT_EQ(quota_with({{"membership", "0::/\n"}, {"cpu.max", "max 100000"}}), std::nullopt);
}

}  // namespace
}  // namespace octavo
