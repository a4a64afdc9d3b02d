// Measures the latency of candidates on this CPU, by layer and as a whole.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "runtime/program.h"
#include "tune/search/search_space.h"

namespace octavo::tuning {

// Returns times [program][layer], in which any other operator counts towards the next layer that
// runs, or the last layer if none follows. The programs take turns, and a layer's fastest turn
// counts, since other load only adds time.
std::vector<std::vector<double>> layer_microseconds(
    const std::vector<std::shared_ptr<const Program>>& programs, const SearchSpace& space,
    const std::vector<Tensor>& inputs, int threads, const std::function<void()>& check_progress);

// Returns the median time of 4 to 21 runs of the whole program, after one to warm up.
double median_milliseconds(std::shared_ptr<const Program> program,
                           const std::vector<Tensor>& inputs, int threads);

}  // namespace octavo::tuning
