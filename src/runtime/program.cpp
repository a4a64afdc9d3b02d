#include "runtime/program.h"

#include <algorithm>

#include "ir/verify.h"
#include "runtime/plan.h"

namespace octavo {
namespace {

// A plan is small, and making it again after its eviction costs less than one run.
constexpr size_t kMaxPlans = 64;

}  // namespace

Program::Program(Graph graph, std::shared_ptr<const Backend> backend,
                 std::vector<std::shared_ptr<WeightCache>> caches)
    : graph_(std::move(graph)), backend_(std::move(backend)), caches_(std::move(caches)) {
  const auto memory = std::make_shared<HugePages>();
  while (caches_.size() < graph_.nodes().size())
    caches_.push_back(std::make_shared<WeightCache>(memory));
  slots_.resize(graph_.value_count(), -1);
  const auto number = [&](ValueId id) {
    if (!id || slots_[id.index] >= 0) return;
    slots_[id.index] = static_cast<int32_t>(values_.size());
    values_.push_back(id);
  };
  for (const Port& port : graph_.inputs()) number(port.value);
  for (const Node& node : graph_.nodes()) {
    std::ranges::for_each(node.inputs, number);
    std::ranges::for_each(node.outputs, number);
    for (const Subgraph& body : node.op.subgraphs()) {
      bodies_[body.get()] = std::make_shared<const Program>(*body, backend_);
    }
  }
  for (const Port& port : graph_.outputs()) number(port.value);
}

Program::~Program() = default;

std::shared_ptr<const Plan> Program::plan_for(std::span<const Tensor> inputs) const {
  const std::lock_guard lock(mutex_);
  const auto found =
      std::ranges::find_if(plans_, [&](const auto& plan) { return plan->fits(inputs); });
  if (found != plans_.end()) {
    plans_.splice(plans_.begin(), plans_, found);
    return plans_.front();
  }
  check_inputs(graph_, inputs);
  plans_.push_front(std::make_shared<const Plan>(make_plan(*this, inputs)));
  if (plans_.size() > kMaxPlans) plans_.pop_back();
  return plans_.front();
}

}  // namespace octavo
