#include "formats/common/source_graph.h"

#include <algorithm>
#include <map>
#include <memory_resource>
#include <queue>
#include <set>
#include <unordered_map>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"

namespace octavo {
namespace {

std::string place_of(const SourceNode& node) {
  const std::string& name =
      node.name.empty() && !node.outputs.empty() ? node.outputs[0] : node.name;
  return fmt::format("node '{}' ({})", name, node.type);
}

// Groups nodes by what is wrong with them, so that a hundred alike take one line.
class UnsupportedReport {
 public:
  void add(const SourceNode& node, const std::string& cause) {
    Group& group = groups_[{node.type, cause}];
    if (group.count++ == 0) group.first = place_of(node);
  }

  void throw_if_any() const {
    if (groups_.empty()) return;
    std::string lines;
    for (const auto& [key, group] : groups_) {
      const std::string more = group.count > 1 ? fmt::format(" and {} more", group.count - 1) : "";
      lines += fmt::format("\n  {}{}: {}", group.first, more, key.second);
    }
    unsupported(
        "the model uses what Octavo does not support:{}\ncut these nodes off with `inputs` and "
        "`outputs`, export the model without them, or, for ONNX, bring them with `extension`",
        lines);
  }

 private:
  struct Group {
    std::string first;
    int64_t count = 0;
  };
  std::map<std::pair<std::string, std::string>, Group> groups_;
};

class Importer {
 public:
  Importer(const SourceGraph& source, const ImportOptions& options)
      : source_(source), options_(options) {
    limits::kNodes.check(source.nodes.size() + source.inputs.size(), "the model");
    writers_.reserve(source.nodes.size());
    values_.reserve(source.nodes.size());
    for (size_t i = 0; i < source.nodes.size(); ++i) {
      if (const SourceNode& node = source.nodes[i]; node.outputs.size() > 1) {
        limits::kNodeOutputs.check(node.outputs.size(), place_of(node));
      }
      for (const std::string& tensor : source.nodes[i].outputs) {
        if (!tensor.empty() && !writers_.emplace(tensor, i).second) {
          fail("{}: tensor '{}' is written twice", place_of(source.nodes[i]), tensor);
        }
      }
    }
    for (const std::string& input : source.inputs) {
      if (const auto writer = writers_.find(input); writer != writers_.end()) {
        fail("{}: it writes '{}', which is also an input of the model; rename one of the two",
             place_of(source.nodes[writer->second]), input);
      }
    }
  }

  Graph run() {
    const Strings cut = resolve(options_.inputs, "`inputs`");
    const Strings outputs =
        options_.outputs.empty() ? source_.outputs : resolve(options_.outputs, "`outputs`");
    if (outputs.empty()) fail("the model has no outputs; name them with `outputs`");
    starts_.insert(cut.begin(), cut.end());
    starts_.insert(source_.inputs.begin(), source_.inputs.end());
    const std::vector<size_t> order = schedule(outputs);
    add_inputs(cut);
    for (const size_t node : order) convert(node);
    report_.throw_if_any();
    for (const std::string& name : outputs) {
      const auto found = values_.find(name);
      if (found == values_.end() || !found->second)
        unsupported("output '{}' is not one that Octavo computes", name);
      graph_.add_output(name, found->second);
    }
    graph_.remove_unused();
    return std::move(graph_);
  }

 private:
  bool is_tensor(const std::string& name) const {
    return writers_.contains(name) || std::ranges::count(source_.inputs, name) > 0;
  }

  // A node's name stands for its first output, and TensorFlow's ":0" may be there or not.
  std::string resolve(const std::string& name, std::string_view option) const {
    if (is_tensor(name)) return name;
    Strings known = source_.inputs;
    for (const SourceNode& node : source_.nodes) {
      if (node.name == name && !node.outputs.empty()) return node.outputs[0];
      known.insert(known.end(), node.outputs.begin(), node.outputs.end());
    }
    std::string other = name.ends_with(":0") ? name.substr(0, name.size() - 2) : name + ":0";
    if (is_tensor(other)) return other;
    fail("{}: the model has no tensor or node named '{}'{}", option, name, suggestion(name, known));
  }

  Strings resolve(Strings names, std::string_view option) const {
    for (std::string& name : names) name = resolve(name, option);
    return names;
  }

  // Returns the node that must run to compute a tensor, if any.
  std::optional<size_t> writer_of(const std::string& tensor, std::string_view reader) {
    if (tensor.empty()) return std::nullopt;
    if (starts_.contains(tensor)) {
      reached_.insert(tensor);
      return std::nullopt;
    }
    const auto found = writers_.find(tensor);
    if (found == writers_.end()) fail("{} reads '{}', which nothing defines", reader, tensor);
    return found->second;
  }

  // Sorts the needed nodes topologically (Kahn's algorithm), keeping the file's order where it can.
  std::vector<size_t> schedule(const Strings& outputs) {
    constexpr int64_t kNotNeeded = -1;
    std::vector<std::vector<size_t>> readers(source_.nodes.size());
    Ints waiting(source_.nodes.size(), kNotNeeded);
    std::vector<size_t> pending;
    for (const std::string& tensor : outputs) {
      if (const auto node = writer_of(tensor, "an output")) pending.push_back(*node);
    }
    std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
    while (!pending.empty()) {
      const size_t node = pending.back();
      pending.pop_back();
      if (waiting[node] != kNotNeeded) continue;
      waiting[node] = 0;
      const std::string place = place_of(source_.nodes[node]);
      for (const std::string& tensor : source_.nodes[node].inputs) {
        if (const auto writer = writer_of(tensor, place)) {
          ++waiting[node];
          readers[*writer].push_back(node);
          pending.push_back(*writer);
        }
      }
      if (waiting[node] == 0) ready.push(node);
    }
    std::vector<size_t> order;
    while (!ready.empty()) {
      order.push_back(ready.top());
      ready.pop();
      for (const size_t reader : readers[order.back()]) {
        if (--waiting[reader] == 0) ready.push(reader);
      }
    }
    const auto stuck = std::ranges::find_if(waiting, [](int64_t count) { return count > 0; });
    if (stuck == waiting.end()) return order;
    for (size_t i = 0; i < waiting.size(); ++i) {
      if (waiting[i] != kNotNeeded && !source_.nodes[i].supported)
        report_.add(source_.nodes[i], "no such operator");
    }
    report_.throw_if_any();
    fail("{} depends on a cycle of nodes", place_of(source_.nodes[stuck - waiting.begin()]));
  }

  // For a cut in mid-network, converts the nodes before it just to learn the type. That import has
  // no cut inputs, so it does not recurse.
  TensorType input_type(const std::string& name, const Strings& cut) const {
    const std::optional<TensorType> declared = source_.declared_type(name);
    const bool inner = writers_.contains(name) && std::ranges::count(cut, name) > 0;
    if ((declared && declared->has_rank()) || !inner) {
      return declared.value_or(TensorType{});
    }
    try {
      const Graph before = import_graph(source_, {.outputs = {name}});
      return before.type(before.outputs()[0].value);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kInternal) throw;
      return declared.value_or(TensorType{});
    }
  }

  void add_inputs(const Strings& cut) {
    Strings names = cut;
    for (const std::string& name : cut) {
      if (!reached_.contains(name)) fail("`inputs`: no output depends on '{}'", name);
      if (std::ranges::count(cut, name) > 1) fail("`inputs`: '{}' is named twice", name);
    }
    const bool whole = cut.empty() && options_.outputs.empty();
    std::set<std::string_view> listed(cut.begin(), cut.end());
    for (const std::string& name : source_.inputs) {
      const bool wanted = whole || reached_.contains(name);
      if (wanted && listed.insert(name).second) names.push_back(name);
    }
    std::map<std::string, Dims> shapes;
    for (const auto& [key, dims] : options_.shapes) {
      const bool only = key.empty() && names.size() == 1;
      const std::string name = only ? names[0] : key.empty() ? key : resolve(key, "`shape`");
      if (std::ranges::count(names, name) == 0) {
        fail("`shape`: name one of the inputs, as in {}[1,8]; they are: {}",
             names.empty() ? "x" : names[0], join(names, ", "));
      }
      shapes[name] = dims;
    }
    for (const std::string& name : names) {
      TensorType type = input_type(name, cut);
      if (const auto shape = shapes.find(name); shape != shapes.end()) {
        if (type.has_rank() && type.rank() != std::ssize(shape->second)) {
          fail("`shape`: input '{}' is {}, so {} has the wrong number of axes", name,
               to_string(type), to_string(shape->second));
        }
        type.dims = shape->second;
      }
      values_[*starts_.find(name)] = graph_.add_input(name, std::move(type));
    }
  }

  // A node that cannot be converted leaves its outputs undefined, and its readers are passed over.
  void convert(size_t index) {
    const SourceNode& node = source_.nodes[index];
    if (!node.supported) return report_.add(node, "no such operator");
    ValueIds inputs;
    for (const std::string& tensor : node.inputs) {
      if (tensor.empty()) {
        inputs.emplace_back();
        continue;
      }
      const auto found = values_.find(tensor);
      if (found == values_.end()) return;
      if (!found->second) {
        return report_.add(source_.nodes[writers_.at(tensor)],
                           fmt::format("its output '{}' is not computed", tensor));
      }
      inputs.push_back(found->second);
    }
    builder_.set_node_name(node.name.empty() ? node.outputs[0] : node.name);
    try {
      define(node, source_.convert(index, inputs, builder_));
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kUnsupported) return report_.add(node, cause_of(error));
      if (error.kind() == ErrorKind::kInterrupted) throw;
      throw Error(error.kind(), fmt::format("{}: {}", place_of(node), cause_of(error)));
    }
  }

  // Strips the prefix "node 'name' (Op): " that shape inference adds, since it names our operator
  // and not the file's.
  static std::string cause_of(const Error& error) {
    const std::string_view message = error.what();
    const size_t end = message.starts_with("node '") ? message.find("): ") : std::string::npos;
    return std::string(end == std::string::npos ? message : message.substr(end + 3));
  }

  void define(const SourceNode& node, ValueIds outputs) {
    outputs.resize(node.outputs.size());
    for (size_t i = 0; i < outputs.size(); ++i) {
      const std::string& name = node.outputs[i];
      if (name.empty() || !values_.emplace(name, outputs[i]).second) continue;
      if (outputs[i] && graph_.value(outputs[i]).name.empty()) graph_.set_name(outputs[i], name);
    }
  }

  const SourceGraph& source_;
  const ImportOptions& options_;

  // An arena, because freeing a large model's tables entry by entry would fragment the heap.
  std::pmr::monotonic_buffer_resource memory_;
  std::pmr::unordered_map<std::string_view, size_t> writers_{&memory_};
  std::pmr::unordered_map<std::string_view, ValueId> values_{&memory_};

  std::set<std::string> starts_;
  std::set<std::string> reached_;
  UnsupportedReport report_;
  Graph graph_;
  Builder builder_{graph_};
};

}  // namespace

Graph import_graph(const SourceGraph& source, const ImportOptions& options) {
  return Importer(source, options).run();
}

void edit_ports(Graph& graph, FunctionRef<void(Port& port, bool is_input)> edit) {
  for (const bool is_input : {true, false}) {
    std::vector<Port> ports = is_input ? graph.inputs() : graph.outputs();
    for (size_t i = 0; i < ports.size(); ++i) {
      edit(ports[i], is_input);
      is_input ? graph.set_input(i, ports[i]) : graph.set_output(i, ports[i]);
    }
  }
}

bool widen_type(TensorType& type, const TensorType& other) {
  if (!type.dims) return false;
  if (!other.dims || other.rank() != type.rank()) {
    type.dims.reset();
    return true;
  }
  bool changed = false;
  for (int64_t axis = 0; axis < type.rank(); ++axis) {
    Dim& dim = (*type.dims)[axis];
    if (dim.unknown() || dim == other.dim(axis)) continue;
    dim = Dim();
    changed = true;
  }
  return changed;
}

}  // namespace octavo
