// Generates docs/reference/operators.md. With $OCTAVO_UPDATE_DOCS set it rewrites the page.
#include <algorithm>
#include <cstdlib>

#include "base/error.h"
#include "base/files/file.h"
#include "base/text.h"
#include "formats/onnx/rules/rules.h"
#include "ops/registry.h"
#include "support/files.h"

namespace octavo::testing {
namespace {

std::string family_table() {
  std::map<std::string, Strings> families;
  for (const auto& [name, entry] : ops::registry().entries()) {
    std::string family(entry.family);
    std::ranges::replace(family, '_', ' ');
    families[family].emplace_back(name);
  }
  std::string table = "| Family | Operators |\n|---|---|\n";
  for (const auto& [family, names] : families) {
    table += fmt::format("| {} | {} |\n", family, join(names, ", "));
  }
  return table;
}

// The notes of the rules for operators that the registry has, or for those that it lacks.
std::string note_table(std::string_view heading, bool registered) {
  std::string table = fmt::format("| Operator | {} |\n|---|---|\n", heading);
  for (const auto& [name, rule] : onnx::import_rules()) {
    if (ops::registry().entries().contains(name) != registered) continue;
    if (!registered || !rule.note.empty()) table += fmt::format("| {} | {} |\n", name, rule.note);
  }
  return table;
}

std::string page() {
  return fmt::format(
      R"(# Operators

<!-- Generated. To refresh: OCTAVO_UPDATE_DOCS=1 build/tests/onnx_test --gtest_filter='*Page*' -->

Octavo reads the ONNX operators on this page, in opsets 7 to {}. A model that needs any other is
refused, unless an [extension](../guide/deployment.md#custom-operators) supplies it. The error has a
line for each operator and cause, which names the first such node and counts the others.
[ONNX](formats/onnx.md) describes how files are read and written.

## Octavo's own operators

Every model format is translated into these. They have ONNX's names and meanings. One that has no
fast kernel runs on its reference code, and `octavo profile` shows which those are.

{}
These operators lack a part of what ONNX defines, and a node that needs that part is refused:

{}
## Operators rewritten on import

Each of these is replaced by Octavo's own operators. The table names the main ones, and adds any
remark after a semicolon. It uses two shorthands:

- "Quantized Conv", and likewise for other operators, means DequantizeLinear, the float operator and
  QuantizeLinear, which is the form that compiles to integer kernels.
- "Arithmetic" means the operator's formula, written with simple operators such as Add, Mul, Cos and
  ReduceMean.

{})",
      onnx::kNewestOpset, family_table(), note_table("Limit", true), note_table("Becomes", false));
}

TEST(OperatorsPage, IsUpToDate) {
  const std::string path = source_path("docs/reference/operators.md");
  // NOLINTNEXTLINE(concurrency-mt-unsafe)
  if (std::getenv("OCTAVO_UPDATE_DOCS") != nullptr) write_file(path, page());
  EXPECT_EQ(MappedFile(path).text(), page()) << "run this test with OCTAVO_UPDATE_DOCS=1";
}

}  // namespace
}  // namespace octavo::testing
