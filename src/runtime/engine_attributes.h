// The macros that declare the engine's operators: the fused ones that the compiler lowers a graph
// to (runtime/engine_ops.h). Unlike ONNX's operators, their attributes may be structs, enumerations
// and lists of structs. fields() flattens these into Fields, which are named values of plain types.
// That is all that printing, comparing and fingerprinting a lowered graph need.
#pragma once

#include <type_traits>

#include "ir/op.h"
#include "ir/quant_spec.h"

namespace octavo::engine {

class FieldList {
 public:
  // `names` lists the members, separated by commas.
  template <class... Members>
  static std::vector<Field> of(std::string_view names, Members&... members) {
    FieldList list;
    (list.add(take_name(names), members), ...);
    return std::move(list.fields_);
  }

 private:
  static std::string_view take_name(std::string_view& names);
  void add_copy(std::string_view name, int64_t value);
  void add_all(const std::vector<Field>& fields);
  void add(std::string_view name, Quantizer& quantizer);
  void add(std::string_view name, QuantSpec& spec);

  template <class T>
  void add(std::string_view name, T& member) {
    if constexpr (std::is_constructible_v<Field::Pointer, T*>) {
      fields_.push_back({name, &member});
    } else if constexpr (std::is_enum_v<T>) {
      add_copy(name, static_cast<int64_t>(member));
    } else if constexpr (requires { member.fields(); }) {
      add_all(member.fields());
    } else {
      add_copy(name, std::ssize(member));
      for (auto& item : member) add(name, item);
    }
  }

  std::vector<Field> fields_;
};

// Lists the members of a struct that is an attribute.
#define OCTAVO_FIELDS(...) \
  std::vector<Field> fields() { return FieldList::of(#__VA_ARGS__, __VA_ARGS__); }

// Like OCTAVO_OP. The name has a prefix, so that engine::Conv is not taken for ONNX's Conv.
#define OCTAVO_ENGINE_OP(Name, ...)                                    \
  static constexpr std::string_view kName = "engine." #Name;           \
  OCTAVO_FIELDS(__VA_ARGS__)                                           \
  void run(RunContext& c) const { run_on_portable_kernels(*this, c); } \
  void infer(InferContext& c) const

// An engine operator has no reference code: it is tested against the graph it was lowered from.
// Where one has to be evaluated, as in constant folding, it runs on the CPU's portable kernels.
void run_on_portable_kernels(const Op& op, RunContext& context);

}  // namespace octavo::engine
