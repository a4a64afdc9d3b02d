// ONNX's own test cases. Each must give the expected outputs, or be refused and listed as such.
//
// By default these are Debian's cases. tests/e2e/formats/test_onnx_cases.py brings newer ones,
// through $OCTAVO_ONNX_CASES (a folder of sets of cases) and $OCTAVO_ONNX_REFUSED (their list), and
// has the exported models kept in $OCTAVO_ONNX_EXPORTS.
#include <fnmatch.h>
#include <glob.h>

#include <cmath>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <sstream>

#include "base/dtype.h"
#include "base/error.h"
#include "compile/compile.h"
#include "formats/oct/oct.h"
#include "formats/onnx/export.h"
#include "formats/onnx/file/model.h"
#include "formats/onnx/import.h"
#include "interp/interpreter.h"
#include "ir/extract.h"
#include "ir/verify.h"
#include "passes/optimize.h"
#include "runtime/request.h"
#include "support/files.h"

namespace octavo::testing {
namespace {

using Tensors = std::vector<Tensor>;

std::string setting(const char* variable, const std::string& fallback) {
  const char* value = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe)
  return value != nullptr ? value : fallback;
}

Strings paths_like(const std::string& pattern) {
  glob_t found{};
  ::glob(pattern.c_str(), 0, nullptr, &found);  // NOLINT(concurrency-mt-unsafe)
  Strings paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  ::globfree(&found);
  return paths;
}

Tensors read_tensors(const std::string& stem) {
  Tensors tensors(paths_like(stem + "_*.pb").size());
  for (size_t i = 0; i < tensors.size(); ++i) {
    tensors[i] = onnx::read_tensor(fmt::format("{}_{}.pb", stem, i));
  }
  return tensors;
}

// The older cases keep bfloat16 as uint16, and give CastLike a second input of another shape than
// they declare. Nothing reads that.
Tensors as_declared(Tensors tensors, const Graph& graph, const std::vector<Port>& ports) {
  for (size_t i = 0; i < std::min(tensors.size(), ports.size()); ++i) {
    const Value& value = graph.value(ports[i].value);
    Tensor& tensor = tensors[i];
    if (value.uses == 0 && value.type.is_static()) {
      tensor = Tensor(value.type.dtype, value.type.shape());
    } else if (value.type.dtype == DType::kBFloat16 && tensor.dtype() == DType::kUInt16) {
      tensor = Tensor::from_bytes(DType::kBFloat16, tensor.shape(),
                                  {tensor.bytes(), tensor.byte_size()});
    }
  }
  return tensors;
}

// A line of the list of cases that do not pass.
struct Listed {
  std::string kind;     // "out-of-scope", "refused" or "withdrawn"
  std::string pattern;  // For the names of cases.
  std::string named;    // What the error must name.
  int matches = 0;
};

std::vector<Listed> read_list(const std::string& path) {
  std::vector<Listed> list;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    Listed entry;
    std::istringstream words(line);
    if (line.starts_with('#') || !(words >> entry.kind >> entry.pattern)) continue;
    std::getline(words >> std::ws, entry.named);
    list.push_back(entry);
  }
  return list;
}

// ONNX's own runner allows 1e-3 of each value, plus 1e-7. Values that cancel to nearly zero keep
// the rounding errors of their terms, so the second part follows the largest value here. The
// expected fp16 outputs were rounded after every operation, and ours only once.
void expect_close(const Tensor& actual, const Tensor& expected) {
  if (actual.dtype() != expected.dtype() || actual.shape() != expected.shape()) {
    fail("wrong answer: {} is not {}", to_string(type_of(actual)), to_string(type_of(expected)));
  }
  const DType dtype = expected.dtype();
  const double step = dtype == DType::kFloat16    ? 0x1p-10
                      : dtype == DType::kBFloat16 ? 0x1p-7
                                                  : 1e-6;
  const std::vector<double> got = to_doubles(actual);
  const std::vector<double> want = to_doubles(expected);
  double largest = 0;
  for (const double value : want) {
    if (std::isfinite(value)) largest = std::max(largest, std::fabs(value));
  }
  for (size_t i = 0; i < want.size(); ++i) {
    if (got[i] == want[i] || (std::isnan(got[i]) && std::isnan(want[i]))) continue;
    const double allowed = 1e-3 * std::fabs(want[i]) + 2 * step * largest;
    if (is_float(dtype) && std::isfinite(want[i]) && std::fabs(got[i] - want[i]) <= allowed)
      continue;
    fail("wrong answer: element {} is {}, not {}", i, got[i], want[i]);
  }
  if (is_integer(dtype) && to_ints(actual) != to_ints(expected))
    fail("wrong answer in the low bits");
}

void expect_outputs(const Tensors& actual, const Tensors& expected) {
  if (actual.size() != expected.size()) fail("wrong answer: there are {} outputs", actual.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    at_place(fmt::format("output {}", i), [&] { expect_close(actual[i], expected[i]); });
  }
}

// The cases feed weights and shapes as inputs. As constants, which they are in real models, they
// bring out more rewrites and kernels.
Graph with_one_input(const Graph& source, const Tensors& inputs) {
  Graph graph;
  Builder builder(graph);
  ValueIds bound = {graph.add_input("x", type_of(inputs[0]))};
  for (size_t i = 1; i < inputs.size(); ++i) bound.push_back(builder.constant(inputs[i]));
  for (const ValueId id : inline_graph(source, bound, builder)) graph.add_output("y", id);
  return graph;
}

void expect_when_compiled(Graph graph, const Tensors& inputs, const Tensors& expected) {
  optimize(graph);
  verify(graph);
  at_place("optimized", [&] { expect_outputs(interpret(graph, inputs), expected); });
  at_place("engine", [&] { expect_outputs(Request(compile(graph)).run(inputs), expected); });
}

// Throws unless the case passes in every way of running it.
void run_case(const std::string& folder, const Graph& graph, const std::string& export_path) {
  verify(graph);
  at_place("export", [&] { export_onnx(graph, export_path); });
  const Graph again = at_place("second import", [&] { return import_onnx(export_path); });
  const Graph stored = at_place("as .oct", [&] {
    write_oct(graph, export_path + ".oct");
    return read_oct(export_path + ".oct");
  });
  const Strings data_sets = paths_like(folder + "/test_data_set_*");
  if (data_sets.empty()) fail("it has no data");
  for (const std::string& data : data_sets) {
    const Tensors inputs = as_declared(read_tensors(data + "/input"), graph, graph.inputs());
    const Tensors expected = as_declared(read_tensors(data + "/output"), graph, graph.outputs());
    at_place("interpreter", [&] { expect_outputs(interpret(graph, inputs), expected); });
    at_place("after export", [&] { expect_outputs(interpret(again, inputs), expected); });
    expect_when_compiled(stored, inputs, expected);
    if (inputs.size() < 2) continue;
    at_place("with constants",
             [&] { expect_when_compiled(with_one_input(graph, inputs), {inputs[0]}, expected); });
  }
}

struct Outcome {
  bool refused = false;  // At import, as unsupported.
  std::string error;     // Empty if the case passed.
};

Outcome try_case(const std::string& folder, const std::string& export_path) {
  bool imported = false;
  try {
    const Graph graph = import_onnx(folder + "/model.onnx");
    imported = true;
    run_case(folder, graph, export_path);
    return {};
  } catch (const Error& error) {
    return {!imported && error.kind() == ErrorKind::kUnsupported, error.what()};
  }
}

// Returns the kind of the entry that lists the case, or nothing.
std::string judge(const std::string& name, const Outcome& outcome, std::vector<Listed>& list) {
  for (Listed& entry : list) {
    if (::fnmatch(entry.pattern.c_str(), name.c_str(), 0) != 0) continue;
    ++entry.matches;
    if (outcome.error.empty()) {
      ADD_FAILURE() << name << " passes; take it off the list";
    } else if (outcome.error.find(entry.named) == std::string::npos ||
               outcome.refused == (entry.kind == "withdrawn")) {
      ADD_FAILURE() << name << " is not " << entry.kind << " as listed: " << outcome.error;
    }
    return entry.kind;
  }
  if (!outcome.error.empty()) ADD_FAILURE() << name << ": " << outcome.error;
  return {};
}

TEST(OnnxConformance, EachCasePassesOrIsRefusedByName) {
  const std::string root = setting("OCTAVO_ONNX_CASES", "/usr/share/libonnx-testdata/data");
  OCTAVO_SKIP_WITHOUT(root);
  std::vector<Listed> list =
      read_list(setting("OCTAVO_ONNX_REFUSED", source_path("tests/formats/onnx/refused.txt")));
  const TempFolder scratch;
  const std::string exports = setting("OCTAVO_ONNX_EXPORTS", scratch.path());
  int passed = 0;
  int counted = 0;
  for (const std::string& model : paths_like(root + "/*/*/model.onnx")) {
    const std::string folder = model.substr(0, model.rfind('/'));
    const std::string name = folder.substr(folder.rfind('/') + 1);
    const Outcome outcome = try_case(folder, fmt::format("{}/{}.onnx", exports, name));
    if (judge(name, outcome, list) == "out-of-scope" || !folder.starts_with(root + "/node/"))
      continue;
    ++counted;
    passed += outcome.error.empty() ? 1 : 0;
  }
  for (const Listed& entry : list) EXPECT_GT(entry.matches, 0) << entry.pattern << " is no case";
  std::cout << passed << " of " << counted << " node cases pass\n";
  EXPECT_GT(counted, 0);
  EXPECT_GE(passed * 10, counted * 9);
}

}  // namespace
}  // namespace octavo::testing
