// Timing candidates on this CPU.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "runtime/program.h"
#include "tune/search/search_space.h"

namespace octavo::tuning {

// For each program, the time of each of the subject's layers, with the steps that lead up to it.
// The programs take turns, and a layer's quickest turn counts: other work only ever adds time.
std::vector<std::vector<double>> layer_microseconds(
    const std::vector<std::shared_ptr<const Program>>& programs, const SearchSpace& space,
    const std::vector<Tensor>& inputs, int threads, const std::function<void()>& check_progress);

double median_milliseconds(std::shared_ptr<const Program> program,
                           const std::vector<Tensor>& inputs, int threads);

}  // namespace octavo::tuning
