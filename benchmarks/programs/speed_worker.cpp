// The process that times Octavo for speed.py. harness/speed/race.py describes its commands.
#include <chrono>
#include <future>
#include <iomanip>
#include <iostream>
#include <sstream>
#include <string>
#include <vector>

#include "bench/timing_loop.h"
#include "octavo/dataset.h"
#include "octavo/error.h"
#include "octavo/inference.h"
#include "octavo/model.h"

namespace {

using Clock = std::chrono::steady_clock;
using Milliseconds = std::chrono::duration<double, std::milli>;

struct Loaded {
  std::vector<octavo::InferRequest> requests;
  std::vector<octavo::Tensor> inputs;
  std::string isa;
};

Loaded load(std::istream& words) {
  int threads = 0;
  int requests = 0;
  std::string model;
  std::string sample;
  words >> threads >> requests >> std::quoted(model) >> std::quoted(sample);
  const auto compiled = octavo::compile(octavo::read_model(model), {.threads = threads});
  Loaded loaded{{}, compiled.prepare(octavo::read_sample(sample)), compiled.options().isa};
  for (int i = 0; i < requests; ++i) loaded.requests.emplace_back(compiled).run(loaded.inputs);
  return loaded;
}

void take_turn(Loaded& loaded, Milliseconds length) {
  const auto end = Clock::now() + length;
  const auto latencies = [&](octavo::InferRequest& request) {
    const std::chrono::duration<double> left = end - Clock::now();
    return octavo::time_calls_ms([&] { request.run(loaded.inputs); }, left.count());
  };
  std::vector<std::future<std::vector<double>>> results;
  for (octavo::InferRequest& request : loaded.requests) {
    const auto where = results.empty() ? std::launch::deferred : std::launch::async;
    results.push_back(std::async(where, latencies, std::ref(request)));
  }
  for (auto& result : results) {
    for (const double time : result.get()) std::cout << time << ' ';
  }
}

}  // namespace

int main() {
  std::vector<Loaded> models;
  for (std::string line; std::getline(std::cin, line); std::cout << '\n' << std::flush) {
    std::istringstream words(line);
    std::string command;
    words >> command;
    if (command == "load") {
      try {
        models.push_back(load(words));
        std::cout << models.size() - 1 << ' ' << models.back().isa;
      } catch (const octavo::Error& error) {
        std::cerr << error.what() << '\n';
      }
    } else if (command == "time") {
      size_t index = 0;
      double length = 0;
      words >> index >> length;
      take_turn(models.at(index), Milliseconds(length));
    } else {
      models.clear();
    }
  }
}
