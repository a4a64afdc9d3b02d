#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cmath>
#include <filesystem>
#include <thread>

#include "base/dtype.h"
#include "base/error.h"
#include "base/files/file.h"
#include "base/strided_copy.h"
#include "base/text.h"
#include "base/threads/thread_pool.h"
#include "support/checks.h"
#include "support/files.h"

namespace octavo::testing {
namespace {

TEST(Error, CarriesTheOptionsThatItRefersTo) {
  const Error error(ErrorKind::kBadInput,
                    "a`b.onnx: give `label_offset=1` or `shape`, not `ls -l`");
  EXPECT_EQ(error.options(), (std::vector<std::string>{"label_offset", "shape"}));
  EXPECT_EQ(spell_options(error.what(), spell_as_flag),
            "a`b.onnx: give --label-offset 1 or --shape, not `ls -l`");
}

TEST(Tensor, RefusesWrongTypesAndAbsurdShapes) {
  EXPECT_TRUE(refuses([] { Tensor(DType::kInt8, {2}).values<float>(); }, {"float32", "int8"}));
  EXPECT_TRUE(refuses([] { Tensor(DType::kInt8, {2, -1}); }, {"negative"}));
  EXPECT_TRUE(refuses(
      [] {
        Tensor(DType::kInt8, {int64_t{1} << 40, 0, int64_t{1} << 40});
      },
      {"too many"}));
}

TEST(Tensor, TransposesByPermutation) {
  const Tensor matrix = Tensor::of<int16_t>({2, 3}, {1, 2, 3, 4, 5, 6});
  EXPECT_TRUE(
      identical(transposed(matrix, {1, 0}), Tensor::of<int16_t>({3, 2}, {1, 4, 2, 5, 3, 6})));
}

TEST(Float16, EveryValueSurvivesARoundTrip) {
  for (uint32_t bits = 0; bits < 0x10000; ++bits) {
    const float value = float16_to_float(static_cast<uint16_t>(bits));
    if (std::isnan(value)) continue;
    ASSERT_EQ(float_to_float16(value), bits);
  }
  EXPECT_EQ(float16_to_float(0x0001), 0x1p-24F);
  EXPECT_EQ(float16_to_float(0x7bff), 65504);
}

TEST(Float16, RoundsHalvesToEven) {
  EXPECT_EQ(float16_to_float(float_to_float16(2049)), 2048);
  EXPECT_EQ(float16_to_float(float_to_float16(2051)), 2052);
  EXPECT_TRUE(std::isinf(float16_to_float(float_to_float16(65520))));
}

TEST(Cast, TruncatesFloatsAndWrapsIntegers) {
  EXPECT_EQ(to_ints(cast(Tensor::of<float>({3}, {-1.9F, 300, std::nanf("")}), DType::kUInt8)),
            (Ints{255, 44, 0}));
}

TEST(AtomicFile, LeavesTheEarlierFileAndNothingElseWithoutACommit) {
  const TempFolder folder;
  const std::string path = folder.write("model", "old");
  AtomicFile(path).write("new");
  EXPECT_EQ(MappedFile(path).text(), "old");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
}

TEST(MappedFile, NamesTheFileAndTheCause) {
  const TempFolder folder;
  EXPECT_TRUE(refuses([&] { MappedFile{folder.path("gone")}; }, {"gone", "No such file"}));
  EXPECT_TRUE(refuses([&] { MappedFile{folder.path()}; }, {"folder"}));
  const MappedFile file(folder.write("short", "12345"));
  EXPECT_TRUE(refuses([&] { file.tensor_at(2, DType::kFloat32, {1}); }, {"short", "truncated"}));
}

TEST(Suggestion, OffersOnlyNearMisses) {
  EXPECT_EQ(suggestion("sampels", {"scale", "samples"}), "; did you mean 'samples'?");
  EXPECT_EQ(suggestion("threads", {"scale", "samples"}), "");
}

TEST(ThreadPool, RunsEachTaskOnceWhetherWorkersSpinOrSleep) {
  ThreadPool pool(4);
  for (int round = 0; round < 300; ++round) {
    std::vector<std::atomic<int>> runs(round % 17);
    pool.parallel_for(std::ssize(runs), [&](int64_t task, int) { ++runs[task]; });
    for (const std::atomic<int>& count : runs) ASSERT_EQ(count, 1);
    if (round % 30 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

TEST(ThreadPool, WakesEveryWorkerFromSleep) {
  ThreadPool pool(3);
  for (int round = 0; round < 20; ++round) {
    std::this_thread::sleep_for(std::chrono::microseconds(50 * round));
    std::atomic<int> arrived = 0;
    std::array<int, 3> tasks_of{};
    pool.parallel_for(3, [&](int64_t, int worker) {
      ++tasks_of.at(worker);
      for (++arrived; arrived < 3;) std::this_thread::yield();
    });
    EXPECT_EQ(tasks_of, (std::array{1, 1, 1}));
  }
}

TEST(ThreadPool, ThrowsTheLowestTasksErrorAndGoesOn) {
  ThreadPool pool(3);
  const auto faulty = [](int64_t task, int) {
    if (task >= 7) fail("task {}.", task);
  };
  for (int round = 0; round < 20; ++round)
    EXPECT_TRUE(refuses([&] { pool.parallel_for(30, faulty); }, {"task 7."}));
}

}  // namespace
}  // namespace octavo::testing
