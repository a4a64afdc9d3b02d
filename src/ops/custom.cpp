#include "ops/custom.h"

#include <deque>
#include <map>
#include <mutex>

#include "base/error.h"
#include "ir/c_tensors.h"
#include "ir/op_context.h"

namespace octavo::ops {
namespace {

using OperatorsByType = std::map<std::string, const octavo_operator*, std::less<>>;

struct Loaded {
  std::mutex mutex;
  OperatorsByType operators;
};

Loaded& loaded() {
  static Loaded all;
  return all;
}

const octavo_operator* find_operator(std::string_view type) {
  const std::lock_guard lock(loaded().mutex);
  const auto found = loaded().operators.find(type);
  return found == loaded().operators.end() ? nullptr : found->second;
}

template <class T>
std::vector<T> take_front(std::span<const T>& rest, int64_t count) {
  if (count < 0 || count > std::ssize(rest)) fail("an attribute lacks its values");
  const std::span<const T> front = rest.first(count);
  rest = rest.subspan(count);
  return {front.begin(), front.end()};
}

// A node's tensors and attributes, as the C structs that an extension takes.
class ExtensionCall {
 public:
  ExtensionCall(const Custom& op, size_t input_count, size_t output_count)
      : inputs(input_count, {.rank = -1}),
        outputs(output_count, {.rank = -1}),
        op_(op),
        values_(op.attributes()) {
    for (const auto& [name, value] : values_) {
      attributes_.push_back({.name = name.c_str()});
      std::visit([&](const auto& held) { describe(held); }, value);
    }
  }

  void invoke(decltype(&octavo_operator::run) function) {
    const octavo_operator* code = find_operator(op_.type);
    if (code == nullptr) {
      unsupported("no extension provides the operator '{}'; name its library with `extension`",
                  op_.type);
    }
    const octavo_call call{op_.opset,     attributes_.data(), attributes_.size(), inputs.data(),
                           inputs.size(), outputs.data(),     outputs.size()};
    if (const char* message = (code->*function)(&call)) fail("{}: {}", op_.type, message);
  }

  std::vector<octavo_tensor> inputs;
  std::vector<octavo_tensor> outputs;

 private:
  template <class T>
  void describe(const T& value) {
    point_at(std::span(&value, 1));
  }
  template <class T>
  void describe(const std::vector<T>& values) {
    point_at(std::span(values));
  }

  template <class T>
  void point_at(std::span<const T> values) {
    octavo_attribute& attribute = attributes_.back();
    attribute.count = values.size();
    if constexpr (std::is_same_v<T, int64_t>) {
      attribute.ints = values.data();
    } else if constexpr (std::is_same_v<T, float>) {
      attribute.floats = values.data();
    } else {
      std::vector<const char*>& texts = texts_.emplace_back();
      for (const std::string& text : values) texts.push_back(text.c_str());
      attribute.strings = texts.data();
    }
  }

  const Custom& op_;
  std::vector<std::pair<std::string, Custom::Attribute>> values_;
  std::vector<octavo_attribute> attributes_;
  std::deque<std::vector<const char*>> texts_;
};

}  // namespace

void Custom::add_attribute(std::string name, const Attribute& value) {
  names.push_back(std::move(name));
  kinds.push_back(static_cast<int64_t>(value.index()));
  const auto append = [&]<class T>(std::vector<T>& all) {
    if (const auto* one = std::get_if<T>(&value)) {
      all.push_back(*one);
      counts.push_back(1);
    } else if (const auto* list = std::get_if<std::vector<T>>(&value)) {
      all.insert(all.end(), list->begin(), list->end());
      counts.push_back(std::ssize(*list));
    }
  };
  append(ints);
  append(floats);
  append(strings);
}

std::vector<std::pair<std::string, Custom::Attribute>> Custom::attributes() const {
  if (kinds.size() != names.size() || counts.size() != names.size()) {
    fail("its attributes do not match their names");
  }
  std::span<const int64_t> next_ints = ints;
  std::span<const float> next_floats = floats;
  std::span<const std::string> next_strings = strings;
  const auto next = [&](int64_t kind, int64_t count) -> Attribute {
    if (kind == 0) return take_front(next_ints, 1)[0];
    if (kind == 1) return take_front(next_floats, 1)[0];
    if (kind == 2) return take_front(next_strings, 1)[0];
    if (kind == 3) return take_front(next_ints, count);
    if (kind == 4) return take_front(next_floats, count);
    if (kind == 5) return take_front(next_strings, count);
    fail("an attribute is of the unknown kind {}", kind);
  };
  std::vector<std::pair<std::string, Attribute>> all;
  for (size_t i = 0; i < names.size(); ++i) all.emplace_back(names[i], next(kinds[i], counts[i]));
  return all;
}

void Custom::infer(InferContext& c) const {
  ExtensionCall call(*this, c.input_count(), c.output_count());
  for (size_t i = 0; i < c.input_count(); ++i) {
    if (!c.has(i)) continue;
    (void)c.type(i).rank();
    call.inputs[i] = c.constant(i) != nullptr ? to_c(*c.constant(i)) : to_c(c.type(i));
  }
  call.invoke(&octavo_operator::infer);
  for (size_t i = 0; i < c.output_count(); ++i) {
    c.set(i, at_place(fmt::format("{} gave output {} no valid type", type, i),
                      [&] { return type_from_c(call.outputs[i]); }));
  }
}

void Custom::run(RunContext& c) const {
  ExtensionCall call(*this, c.input_count(), c.output_count());
  for (size_t i = 0; i < c.input_count(); ++i) {
    if (c.has(i)) call.inputs[i] = to_c(c.input(i));
  }
  for (size_t i = 0; i < c.output_count(); ++i) {
    const Tensor output(c.output_dtype(i),
                        at_place(fmt::format("{} left the shape of output {} open", type, i),
                                 [&] { return c.output_shape(i); }));
    call.outputs[i] = to_c(output);
    c.set(i, output);
  }
  call.invoke(&octavo_operator::run);
}

void add_custom_operators(const octavo_operators& extension) {
  if (extension.version != OCTAVO_EXTENSION_VERSION) {
    unsupported(
        "it is for version {} of the interface, but this Octavo has version {}; build it "
        "with this release's c_extension.h",
        extension.version, OCTAVO_EXTENSION_VERSION);
  }
  if (extension.operators == nullptr || extension.count == 0) fail("it has no operators");
  const std::lock_guard lock(loaded().mutex);
  OperatorsByType all = loaded().operators;
  for (const octavo_operator& op : std::span(extension.operators, extension.count)) {
    if (op.name == nullptr || op.infer == nullptr || op.run == nullptr) {
      fail("an operator lacks its name, infer() or run()");
    }
    const std::string_view domain = op.domain == nullptr ? "" : op.domain;
    if (domain.empty() || domain == "ai.onnx" ||
        std::string_view(op.name).find('.') != std::string::npos) {
      fail(
          "the operator '{}' needs a domain of its own, such as com.example, and a name without "
          "dots",
          op.name);
    }
    const auto [entry, added] = all.emplace(fmt::format("{}.{}", domain, op.name), &op);
    if (!added && entry->second != &op) {
      fail("the operator '{}' is defined already; load only one library that has it", entry->first);
    }
  }
  loaded().operators = std::move(all);
}

bool is_custom_operator(std::string_view type) { return find_operator(type) != nullptr; }

}  // namespace octavo::ops
