// What a text model pays the first time that it meets a sequence length, in inferences.
//
//     new_lengths MODEL...
//
// Every input must be int64 [batch, sequence]. Lengths come in rising order, which costs the
// most, since the arena has to grow.

#include <octavo/octavo.h>

#include <algorithm>
#include <cstdio>

#include "base/percentile.h"
#include "bench/timing_loop.h"

namespace {

constexpr int64_t kMaxLength = 128;

// Returns the median time of `runs` inferences.
double milliseconds(octavo::InferRequest& request, size_t inputs, int64_t length, size_t runs) {
  const std::vector tensors(inputs,
                            octavo::Tensor::of({1, length}, std::vector<int64_t>(length, 1)));
  return octavo::percentile(octavo::time_calls_ms([&] { request.run(tensors); }, 0, runs), 50);
}

void measure(const char* path) {
  constexpr int kRounds = 9;
  const octavo::Model model = octavo::read_model(path);
  const size_t inputs = model.inputs().size();
  std::vector<std::vector<double>> extra(kMaxLength + 1);
  for (int round = 0; round < kRounds; ++round) {
    octavo::InferRequest request(octavo::compile(model, {.threads = 1}));
    // The first packs the weights, and the next few still draw them into the cache.
    milliseconds(request, inputs, 1, 4);
    for (int64_t length = 2; length <= kMaxLength; length += 1 + length / 8) {
      const double first = milliseconds(request, inputs, length, 1);
      extra[length].push_back(first / milliseconds(request, inputs, length, 3) - 1);
    }
  }
  std::vector<double> costs;
  for (const std::vector<double>& rounds : extra) {
    if (!rounds.empty()) costs.push_back(octavo::percentile(rounds, 50));
  }
  std::printf("%s: a new length costs %.2f extra inferences, and at worst %.2f\n", path,
              octavo::percentile(costs, 50), std::ranges::max(costs));
}

}  // namespace

int main(int argc, char** argv) try {
  for (int i = 1; i < argc; ++i) measure(argv[i]);
} catch (const octavo::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
