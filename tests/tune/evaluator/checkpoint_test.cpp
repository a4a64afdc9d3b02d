#include "tune/evaluator/checkpoint.h"

#include <filesystem>

#include "base/files/file.h"
#include "octavo/error.h"
#include "support/files.h"
#include "tune/bench.h"
#include "tune/search/guided.h"

namespace octavo::tuning {
namespace {

struct Attempt {
  std::vector<std::string> labels;
  Choices best;
  int64_t progress_checks = 0;
};

// It is stopped at the given progress check, and goes on from the checkpoint if there is one.
Attempt attempt(const std::string& path, int64_t max_checks) {
  Bench bench(dense_chain(8), {min_sqnr(65)});
  Attempt result;
  bench.check_progress = [&] {
    if (++result.progress_checks == max_checks) throw Error(ErrorKind::kInterrupted, "stop");
  };
  Checkpoint checkpoint(bench.evaluator, 1, path);
  if (std::filesystem::exists(path)) checkpoint.load();
  Search search(checkpoint, bench.space, bench.goals);
  try {
    guided_search(search, {});
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), ErrorKind::kInterrupted);
  }
  checkpoint.save();
  for (const Point& point : search.points())
    result.labels.push_back(point.label + std::to_string(point.scores[0].value));
  result.best = search.best().choices;
  return result;
}

TEST(Checkpoint, P16AResumedSearchEndsAsAnUnbrokenOneDoesWithoutRepeatingItsWork) {
  const Attempt whole = attempt("", -1);
  ASSERT_GT(whole.labels.size(), 1);
  for (const int64_t tenths : {1, 5, 9}) {
    const testing::TempFolder folder;
    const Attempt first = attempt(folder.path("state"), whole.progress_checks * tenths / 10);
    const Attempt second = attempt(folder.path("state"), -1);
    EXPECT_EQ(second.labels, whole.labels);
    EXPECT_EQ(second.best.layers, whole.best.layers);
    EXPECT_EQ(second.best.tensors, whole.best.tensors);
    EXPECT_LT(first.progress_checks + second.progress_checks, whole.progress_checks * 5 / 4);
  }
}

TEST(Checkpoint, RefusesADamagedFileAndOneOfAnotherJob) {
  const testing::TempFolder folder;
  const std::string path = folder.path("state");
  attempt(path, 200);
  const std::string text(MappedFile(path).text());
  Bench bench(dense_chain(1), {});
  const auto refuses = [&](uint64_t job, const std::string& contents, std::string_view cause) {
    write_file(path, contents);
    return testing::refuses([&] { Checkpoint(bench.evaluator, job, path).load(); },
                            {path, cause, "`resume`"});
  };
  EXPECT_TRUE(refuses(2, text, "another model"));
  EXPECT_TRUE(refuses(1, text.substr(0, text.size() / 2), "damaged"));
  EXPECT_TRUE(refuses(1, text.substr(0, 28), "damaged"));
  EXPECT_TRUE(refuses(1, "", "not a checkpoint"));
}

}  // namespace
}  // namespace octavo::tuning
