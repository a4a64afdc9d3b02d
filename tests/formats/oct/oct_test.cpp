#include "formats/oct/oct.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <filesystem>
#include <fstream>

#include "base/error.h"
#include "base/files/file.h"
#include "base/files/mapped_pages.h"
#include "base/strided_copy.h"
#include "base/text.h"
#include "compile/compile.h"
#include "formats/common/source_graph.h"
#include "formats/oct/container.h"
#include "formats/oct/encoding.h"
#include "interp/interpreter.h"
#include "ir/verify.h"
#include "ops/control_flow.h"
#include "ops/custom.h"
#include "ops/elementwise/activation.h"
#include "ops/elementwise/binary.h"
#include "ops/nn/convolution.h"
#include "ops/nn/quantization.h"
#include "ops/registry.h"
#include "runtime/request.h"
#include "support/checks.h"
#include "support/files.h"
#include "support/sketch.h"

namespace octavo::testing {
namespace {

Subgraph branch(Op op) {
  Sketch s;
  s.graph.add_output("y", s(std::move(op), {s.input({Dim(), 2, 3, 3})}));
  return std::make_shared<const Graph>(s.graph);
}

// An integer convolution and a choice between two activations.
Graph small_graph() {
  Sketch s;
  const ValueId x =
      s.graph.add_input("x", {DType::kFloat32, {{Dim::symbol("n"), 2, 3, 3}}}, "NCHW");
  const ValueIds grid = {s.scalar(0.01F), s.graph.add_constant(Tensor::scalar<uint8_t>(128))};
  const ValueId bytes = s(ops::QuantizeLinear{}, {x, grid[0], grid[1]});
  const Node& conv = s.graph.add_node(
      ops::Conv{{.pads = {1, 1, 1, 1}}},
      {s(ops::DequantizeLinear{}, {bytes, grid[0], grid[1]}), s.quantized({2, 2, 3, 3}, 0)}, 1,
      "conv");
  s.graph.set_name(conv.output(), "features");
  const ops::If choice{branch(ops::LeakyRelu{0.25F}), branch(ops::Relu{})};
  s.graph.add_output("y", s(choice, {s.graph.add_constant(Tensor::scalar(true)), conv.output()}));
  s.graph.metadata["octavo.class_names"] = "cat\ndog";
  return s.graph;
}

std::string contents_of(const std::string& path) { return std::string(MappedFile(path).text()); }

struct Oct : ::testing::Test {
  std::string saved(const Graph& graph) const {
    write_oct(graph, path);
    return contents_of(path);
  }

  Graph loaded(const std::string& contents) const {
    return read_oct(folder.write("m.oct", contents));
  }

  // The sections of the small graph's file, with `edit` applied and the checksums made right.
  Graph forged(const std::function<void(std::string&, std::vector<oct::Section>&)>& edit) const {
    const auto found =
        oct::read_container(std::as_bytes(std::span(original)), {oct::kGraphTag, oct::kDataTag});
    std::string text(reinterpret_cast<const char*>(found[0].data()), found[0].size());
    std::vector<oct::Section> sections = {{oct::kDataTag, {found[1]}}};
    edit(text, sections);
    sections.push_back({oct::kGraphTag, {std::as_bytes(std::span(text))}});
    oct::write_container(path, sections);
    return read_oct(path);
  }

  Graph with_text(std::string_view before, std::string_view after) const {
    return forged(
        [&](std::string& text, auto&) { text.replace(text.find(before), before.size(), after); });
  }

  TempFolder folder;
  std::string path = folder.path("model.oct");
  std::string original = saved(small_graph());
};

TEST_F(Oct, KeepsTheGraphAndWritesItTheSameAgain) {
  const Graph graph = loaded(original);
  verify(graph);
  EXPECT_EQ(graph.metadata, small_graph().metadata);
  EXPECT_EQ(graph.inputs()[0].layout, "NCHW");
  EXPECT_EQ(saved(graph), original);
  const auto inputs = random_inputs(graph);
  EXPECT_TRUE(identical(interpret(graph, inputs)[0], interpret(small_graph(), inputs)[0]));
}

TEST_F(Oct, KeepsWhichUnknownDimensionsAreEqual) {
  Sketch s;
  const Dim shared = Dim::fresh();
  s.graph.add_output("y", s(ops::Add{}, {s.input({shared, Dim()}), s.input({shared, Dim()})}));
  const Graph graph = loaded(saved(s.graph));
  const auto dim = [&](size_t input, int64_t axis) {
    return graph.type(graph.inputs()[input].value).dim(axis);
  };
  EXPECT_TRUE(dim(0, 0) == dim(1, 0));
  EXPECT_FALSE(dim(0, 1) == dim(1, 1));
}

TEST_F(Oct, StoresSharedWeightsOnceAndAligned) {
  Sketch s;
  const Tensor weights = random_tensor({100, 100}, 1);
  const ValueId sum =
      s(ops::Add{}, {s(ops::Mul{}, {s.input({100}), s.scalar(2)}), s.graph.add_constant(weights)});
  s.graph.add_output("y", s(ops::Mul{}, {sum, s.graph.add_constant(weights)}));
  const std::string contents = saved(s.graph);
  EXPECT_LT(contents.size(), weights.byte_size() + 512);
  const Graph graph = loaded(contents);
  const Tensor& mapped = *graph.constant(graph.nodes().back().inputs[1]);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(mapped.bytes()) % 64, 0);

  // Pages that were let go come back, and other memory is never let go.
  for (const Tensor* tensor : {&mapped, &weights})
    release_pages({tensor->bytes(), tensor->byte_size()});
  EXPECT_TRUE(identical(mapped, random_tensor({100, 100}, 1)));
  EXPECT_TRUE(identical(weights, mapped));
}

TEST_F(Oct, RefusesEveryTruncation) {
  for (size_t size = original.size(); size-- > 0;) {
    std::filesystem::resize_file(path, size);
    ASSERT_TRUE(refuses([&] { read_oct(path); }, {path, "truncated"})) << size;
  }
  EXPECT_TRUE(refuses([&] { loaded(original + '\0'); }, {"damaged"}));
}

TEST_F(Oct, RefusesEveryChangeOfOneBit) {
  std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
  for (size_t at = 0; at < original.size(); ++at) {
    for (int bit = 0; bit < 8; ++bit) {
      file.seekp(static_cast<std::streamoff>(at))
          .put(static_cast<char>(original[at] ^ (1 << bit)))
          .flush();
      ASSERT_TRUE(refuses([&] { read_oct(path); }, {path})) << at << ":" << bit;
    }
    file.seekp(static_cast<std::streamoff>(at)).put(original[at]).flush();
  }
  verify(read_oct(path));
}

TEST_F(Oct, SaysWhenTheFileIsFromANewerOctavo) {
  std::string newer = original;
  newer[8] = oct::kVersion + 1;
  EXPECT_TRUE(refuses([&] { loaded(newer); }, {"newer Octavo", "version 2", "upgrade"}));
  EXPECT_TRUE(refuses([&] { with_text("Conv", "Cone"); }, {"newer Octavo", "operator 'Cone'"}));
  EXPECT_TRUE(refuses([&] { with_text("pads", "pods"); }, {"newer Octavo", "'pods' of Conv"}));
  EXPECT_TRUE(refuses([&] { with_text("uint8", "uint4"); }, {"newer Octavo", "'uint4'"}));

  const auto with_section = [&](bool required) {
    return forged([&](auto&, auto& sections) {
      sections.push_back({"NEWS", {oct::padding_after(1)}, required});
    });
  };
  EXPECT_TRUE(refuses([&] { with_section(true); }, {"newer Octavo", "'NEWS'"}));
  EXPECT_EQ(saved(with_section(false)), original);
}

TEST_F(Oct, ChecksTheStructureBehindRightChecksums) {
  const auto without_data = [](auto&, auto& sections) { sections.clear(); };
  const auto short_data = [](auto&, auto& sections) {
    sections[0].pieces = {oct::padding_after(1)};
  };
  EXPECT_TRUE(refuses([&] { forged(without_data); }, {"no section 'DATA'"}));
  EXPECT_TRUE(refuses([&] { forged(short_data); }, {"a tensor is out of place"}));
  EXPECT_TRUE(refuses([&] { with_text("Conv", "Relu"); }, {"'pads' of Relu"}));
  EXPECT_TRUE(refuses([&] { with_text("else_branch", "then_branch"); }, {"If has no else_branch"}));

  // A graph of one If, whose first branch is a graph of one If, and so on.
  using namespace std::string_literals;
  std::string nested;
  for (int i = 0; i < 10000; ++i) nested += "\0\0\0\1\0\0\2If\1\13then_branch\12"s;
  EXPECT_TRUE(refuses([&] { forged([&](auto& text, auto&) { text = nested; }); }, {"nested"}));
}

// What is accepted must be a sound graph, which the engine runs or refuses.
TEST_F(Oct, SurvivesChangedGraphsWithRightChecksums) {
  const auto inputs = random_inputs(small_graph());
  int ran = 0;
  int refused = 0;
  // The graph is the first of two sections.
  constexpr size_t kStart = 128;
  const size_t size =
      oct::read_container(std::as_bytes(std::span(original)), {oct::kGraphTag, oct::kDataTag})[0]
          .size();
  std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
  for (size_t at = kStart; at < kStart + size; ++at) {
    for (int bit = 0; bit < 8; ++bit) {
      std::string changed = original;
      const auto seal = [&](size_t place, const std::string& covered) {
        const uint64_t checksum = XXH3_64bits(covered.data(), covered.size());
        changed.replace(place, sizeof checksum, reinterpret_cast<const char*>(&checksum),
                        sizeof checksum);
      };
      changed[at] = static_cast<char>(changed[at] ^ (1 << bit));
      seal(56, changed.substr(kStart, size));
      seal(24, changed.substr(0, 24) + changed.substr(32, kStart - 32));
      file.seekp(0) << changed << std::flush;
      try {
        const Graph graph = read_oct(path);
        verify(graph);
        Request(compile(graph), 1).run(inputs);
        ++ran;
      } catch (const Error& error) {
        ASSERT_NE(error.kind(), ErrorKind::kInternal) << at << ": " << error.what();
        ++refused;
      }
    }
  }
  EXPECT_GT(ran, 100);
  EXPECT_GT(refused, 500);
}

TEST_F(Oct, IsCutAsAnImportedModelIs) {
  const Graph graph = loaded(original);
  const auto inputs = random_inputs(graph);
  const Graph front = cut_graph(graph, {.outputs = {"conv"}});
  const Graph back = cut_graph(graph, {.inputs = {"features"}});
  EXPECT_EQ(front.inputs()[0].layout, "NCHW");
  EXPECT_EQ(back.metadata, graph.metadata);
  EXPECT_TRUE(identical(interpret(back, interpret(front, inputs))[0], interpret(graph, inputs)[0]));
  EXPECT_TRUE(refuses([&] { cut_graph(graph, {.outputs = {"feature"}}); }, {"'features'"}));
}

template <class T>
std::string shown(const T& value) {
  if constexpr (std::is_same_v<T, DType>) {
    return std::string(name_of(value));
  } else if constexpr (std::is_same_v<T, Tensor> || std::is_same_v<T, Subgraph>) {
    return value ? "set" : "none";
  } else if constexpr (requires { value.has_value(); }) {
    return value ? "set" : "none";
  } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
    return fmt::format("{}", value);
  } else {
    Strings items;
    for (const auto& item : value) items.push_back(shown(item));
    return "[" + join(items, ",") + "]";
  }
}

// Files name operators and fields, and leave out those at their defaults. So the words of the list,
// name:code=default, can never change: only new ones may join them.
TEST(OctOperators, KeepTheNamesAndDefaultsThatFilesRelyOn) {
  const auto line_of = [](const Op& op) {
    std::string line(op.name());
    for (const Field& field : op.fields()) {
      std::visit(
          [&]<class T>(const T* value) {
            line += fmt::format(" {}:{}={}", field.name, oct::kFieldCode<T>, shown(*value));
          },
          field.pointer);
    }
    return line + "\n";
  };
  std::string actual = line_of(ops::Custom{});
  for (const auto& [name, entry] : ops::registry().entries()) actual += line_of(entry.defaults);
  EXPECT_EQ(contents_of(source_path("tests/formats/oct/operators.txt")), actual);
  EXPECT_EQ(actual.find("=set"), std::string::npos);
}

}  // namespace
}  // namespace octavo::testing
