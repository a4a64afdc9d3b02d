#include "formats/onnx/measure.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"

namespace octavo::onnx {
namespace {

struct Size {
  uint64_t nodes = 0;
  uint64_t calls = 0;   // The depth of calls within calls.
  uint64_t bodies = 0;  // The depth of bodies within bodies.

  void add(const Size& other) {
    nodes += other.nodes;
    calls = std::max(calls, other.calls);
    bodies = std::max(bodies, other.bodies);
    limits::kNodes.check(nodes, "the model with its functions inlined");
    limits::kCallDepth.check(calls, "calls within calls");
    limits::kNesting.check(bodies, "bodies within bodies");
  }
};

class Measurer {
 public:
  explicit Measurer(const ModelDef& model) : model_(model) {}

  Size of(const std::vector<NodeDef>& nodes) {
    Size total;
    for (const NodeDef& node : nodes) {
      total.add({.nodes = 1});
      total.add(of_bodies(node.attributes));
      total.add(of_call(node.type));
    }
    return total;
  }

 private:
  // A function may pass one body on to several nodes. It counts for each, but is measured once.
  Size of_bodies(const AttributeDefs& attributes) {
    Size total;
    for (const auto& [name, value] : attributes) {
      const Body* body = std::get_if<Body>(&value);
      if (body == nullptr) continue;
      if (!bodies_.contains(body->get())) {
        const Size inner = deeper((*body)->nodes);
        bodies_[body->get()] = {inner.nodes, inner.calls, inner.bodies + 1};
      }
      total.add(bodies_.at(body->get()));
    }
    return total;
  }

  Size of_call(const std::string& type) {
    const auto function = model_.functions.find(type);
    if (function == model_.functions.end()) return {};
    const auto [entry, added] = functions_.try_emplace(type);
    if (added) {
      const Size inner = deeper(function->second.nodes);
      entry->second = {inner.nodes, inner.calls + 1, inner.bodies};
    }
    if (!entry->second) fail("function '{}' calls itself, which ONNX does not allow", type);
    return *entry->second;
  }

  // Depths are known only on the way back, which a long enough chain would never reach.
  Size deeper(const std::vector<NodeDef>& nodes) {
    constexpr Limit kBoth{limits::kCallDepth.most + limits::kNesting.most, "levels"};
    kBoth.check(++depth_, "calls and bodies within each other");
    const Size size = of(nodes);
    --depth_;
    return size;
  }

  const ModelDef& model_;
  std::map<const GraphDef*, Size> bodies_;
  std::map<std::string, std::optional<Size>> functions_;  // None while it is being measured.
  uint64_t depth_ = 0;
};

}  // namespace

void check_expanded_size(const ModelDef& model) { Measurer(model).of(model.graph.nodes); }

}  // namespace octavo::onnx
