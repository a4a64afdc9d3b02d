#include "fuzz/support.h"

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <new>

#include "base/dtype.h"
#include "base/error.h"
#include "base/shape.h"
#include "session/internals.h"

namespace octavo::fuzz {
namespace {

struct ScratchFolder {
  ScratchFolder() {
    if (::mkdtemp(path.data()) == nullptr) std::abort();
  }
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  std::string path = std::filesystem::temp_directory_path() / "octavo-fuzz-XXXXXX";
};

[[noreturn]] void finding(const char* message) {
  std::fprintf(stderr, "SUMMARY: this would exit with status 3: %s\n", message);
  std::abort();
}

constexpr int64_t kOpenExtent = 2;

double elements_of(const TensorType& type) {
  double count = 1;
  for (const Dim& dim : type.dims.value_or(Dims())) {
    count *= static_cast<double>(std::max<int64_t>(dim.known() ? dim.value() : kOpenExtent, 1));
  }
  return count;
}

// A model may rightly take long to run, and a loop takes as long as it likes.
bool quick(const Graph& graph) {
  constexpr double kMaxElements = 1 << 15;
  double elements = 0;
  for (const Port& input : graph.inputs()) elements += elements_of(graph.type(input.value));
  for (const Node& node : graph.nodes()) {
    for (const ValueId id : node.outputs) elements += elements_of(graph.type(id));
    double product = 1;
    for (const ValueId id : node.inputs) {
      if (!id) continue;
      product *= elements_of(graph.type(id));
      if (graph.constant(id) != nullptr) elements += elements_of(graph.type(id));
    }
    if (node.op.name() == "Einsum" && product > 64 * kMaxElements) return false;
    for (const Subgraph& body : node.op.subgraphs()) {
      if (!quick(*body)) return false;
    }
    if (node.op.name() != "Loop") continue;
    const Tensor* trips = graph.constant(node.input(0));
    if (trips == nullptr || trips->size() != 1 || to_doubles(*trips)[0] > 16) return false;
  }
  return elements <= kMaxElements;
}

std::vector<Tensor> inputs_for(const Model& model) {
  std::vector<Tensor> inputs;
  for (const TensorInfo& input : model.inputs()) {
    Shape shape;
    for (const Dimension& axis : input.shape.value_or(PartialShape(2))) {
      shape.push_back(axis.dynamic() ? kOpenExtent : axis.size);
    }
    std::vector<double> values(element_count(shape));
    for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<double>((i + 1) % 3);
    inputs.push_back(from_doubles(input.dtype, shape, values));
  }
  return inputs;
}

}  // namespace

std::vector<std::string_view> parts(std::string_view input, size_t count) {
  constexpr std::string_view kSeparator = "\n--next file--\n";
  std::vector<std::string_view> files;
  while (files.size() + 1 < count) {
    const size_t end = input.find(kSeparator);
    files.push_back(input.substr(0, end));
    input.remove_prefix(end == std::string_view::npos ? input.size() : end + kSeparator.size());
  }
  files.push_back(input);
  return files;
}

std::string scratch_path(std::string_view name) {
  static const ScratchFolder kFolder;
  return fmt::format("{}/{}", kFolder.path, name);
}

std::string scratch_file(std::string_view name, std::string_view contents) {
  const std::filesystem::path path = scratch_path(name);
  std::filesystem::create_directories(path.parent_path());
  std::filesystem::remove(path);  // The earlier file may still be mapped.
  std::ofstream(path, std::ios::binary) << contents;
  return path;
}

bool accepts(FunctionRef<void()> body) {
  try {
    body();
    return true;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kBadInput && error.kind() != ErrorKind::kUnsupported) {
      finding(error.what());
    }
  } catch (const std::exception& error) {
    finding(error.what());
  }
  return false;
}

void exercise(const Model& model) {
  // Within the limits a file may ask for more nodes than the sanitizers get through in good time.
  constexpr size_t kMaxNodes = 4000;
  if (graph_of(model).nodes().size() > kMaxNodes) return;
  accepts([&] {
    summarize(model);
    model.to_text();
    for (const TensorInfo& input : model.inputs()) {
      guess_layout(input);
      model.image_options(input.name);
    }
  });
  const auto run = [](const Model& subject, const char* device) {
    const CompiledModel compiled = compile(subject, {.threads = 1, .device = device});
    if (quick(graph_of(subject))) InferRequest(compiled).run(inputs_for(subject));
  };
  accepts([&] { run(model, "reference"); });
  accepts([&] {
    const Model prepared = optimized(model);
    accepts([&] { run(prepared, "cpu"); });
    accepts([&] { prepared.save(scratch_path("saved.onnx")); });
    prepared.save(scratch_path("saved.oct"));
  });
}

void exercise_file(const std::string& path, const ReadOptions& options) {
  accepts([&] { exercise(read_model(path, options)); });
}

}  // namespace octavo::fuzz

// A tensor too large for a quick trial is refused as if memory had run out.
// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" __attribute__((visibility("default"))) const char* __asan_default_options() {
  return "allocator_may_return_null=1:max_allocation_size_mb=256:quarantine_size_mb=32:"
         "malloc_context_size=0:handle_abort=1";
}
