// The resident memory of a process while four threads send 100,000 jobs through one queue.
//
//     queue_memory MODEL
//
// Every job has input tensors of its own. The status is 1 if memory grows by more than 1% after the
// first tenth of the jobs.

#include <octavo/octavo.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <fstream>
#include <thread>

namespace {

constexpr int kJobs = 100'000;
constexpr int kSenders = 4;
constexpr int kReadings = 10;

double resident_megabytes() {
  int64_t mapped = 0;
  int64_t resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return static_cast<double>(resident * sysconf(_SC_PAGESIZE)) / 1e6;
}

bool stays_flat(const char* path) {
  const octavo::Model model = octavo::read_model(path);
  const octavo::CompiledModel compiled = octavo::compile(model);
  const std::vector<octavo::Tensor> inputs = octavo::random_inputs(model);
  octavo::InferRequest(compiled).run(inputs);  // If it fails, it does so on this thread.
  std::vector<double> readings(kReadings);
  std::atomic<int> finished = 0;
  octavo::InferQueue queue(compiled, [&](const octavo::FinishedJob&) {
    constexpr int kEvery = kJobs / kReadings;
    const int count = ++finished;
    if (count % kEvery == 0) readings[count / kEvery - 1] = resident_megabytes();
  });
  const auto send = [&] {
    for (int job = 0; job < kJobs / kSenders; ++job) {
      std::vector<octavo::Tensor> own = inputs;
      for (octavo::Tensor& tensor : own) tensor = tensor.clone();
      queue.start(own, job);
    }
  };
  std::vector<std::jthread> senders(kSenders);
  for (std::jthread& sender : senders) sender = std::jthread(send);
  senders.clear();
  queue.wait_all();
  for (int i = 0; i < kReadings; ++i) {
    std::printf("%6d jobs: %.2f MB\n", (i + 1) * (kJobs / kReadings), readings[i]);
  }
  return readings.back() <= 1.01 * readings.front();
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw octavo::Error(octavo::ErrorKind::kBadInput, "usage: queue_memory MODEL");
  return stays_flat(argv[1]) ? 0 : 1;
} catch (const octavo::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
