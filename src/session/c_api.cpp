// The C API, as a thin layer over the C++ one. No exception may leave it.
#include <array>
#include <deque>
#include <new>

#include "base/error.h"
#include "base/fatal_error.h"
#include "base/function_ref.h"
#include "ir/c_tensors.h"
#include "octavo/extension.h"
#include "octavo/octavo_c.h"
#include "octavo/queue.h"
#include "octavo/version.h"
#include "session/inputs/stored_settings.h"
#include "session/internals.h"
#include "session/ports.h"

// NOLINTBEGIN(readability-identifier-naming): these are C's names.
struct octavo_model {
  octavo::CompiledModel compiled;
  std::map<std::string, std::string, std::less<>> metadata;  // A lookup allocates nothing.
  std::vector<std::string> class_names;
  std::deque<std::string> layouts;
  std::vector<octavo_port> inputs;
  std::vector<octavo_port> outputs;
};

struct octavo_request {
  octavo::InferRequest request;
  std::vector<octavo_tensor> outputs;
};

struct octavo_queue {
  octavo::CompiledModel compiled;
  octavo::InferQueue queue;
};
// NOLINTEND(readability-identifier-naming)

namespace octavo {
namespace {

struct OwnedTensor : octavo_tensor {
  Tensor owner;
};

// The exception that carries the error status returned by a queue's callback.
struct CallbackFailure {
  octavo_status status;
};

// A fixed buffer, since the error may be that memory has run out.
thread_local std::array<char, 4096> last_error;

octavo_status record(octavo_status status, std::string_view message) {
  last_error[message.copy(last_error.data(), last_error.size() - 1)] = '\0';
  return status;
}

octavo_status status_of(ErrorKind kind) {
  if (kind == ErrorKind::kBadInput) return OCTAVO_BAD_INPUT;
  if (kind == ErrorKind::kUnsupported) return OCTAVO_UNSUPPORTED;
  return kind == ErrorKind::kInterrupted ? OCTAVO_INTERRUPTED : OCTAVO_INTERNAL;
}

octavo_status guarded(FunctionRef<void()> body) noexcept {
  try {
    body();
    return OCTAVO_OK;
  } catch (const OutOfMemory& error) {
    return record(OCTAVO_OUT_OF_MEMORY, error.what());
  } catch (const Error& error) {
    return record(status_of(error.kind()), error.what());
  } catch (const CallbackFailure& failure) {
    return record(failure.status, "a callback of the queue returned an error");
  } catch (const std::bad_alloc&) {
    return record(OCTAVO_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return record(OCTAVO_INTERNAL, error.what());
  } catch (...) {
    return record(OCTAVO_INTERNAL, "a callback or an extension threw an exception");
  }
}

template <class T>
T* not_null(T* pointer, const char* name) {
  if (pointer == nullptr) fail("the argument '{}' is NULL", name);
  return pointer;
}

// Leaves NULL in `result` if `make` throws.
template <class T, class Make>
octavo_status create(T** result, const char* name, const Make& make) {
  return guarded([&] {
    *not_null(result, name) = nullptr;
    *result = make();
  });
}

std::vector<Tensor> views_of(const octavo_tensor* tensors, size_t count, const char* name) {
  std::vector<Tensor> views;
  views.reserve(count);
  for (size_t i = 0; i < count; ++i) views.push_back(view_from_c(not_null(tensors, name)[i]));
  return views;
}

void describe(const std::vector<Tensor>& tensors, std::vector<octavo_tensor>& described) {
  described.clear();
  for (const Tensor& tensor : tensors) described.push_back(to_c(tensor));
}

std::vector<octavo_port> ports_of(const std::vector<TensorInfo>& infos, octavo_model& owner) {
  std::vector<octavo_port> ports;
  for (const TensorInfo& info : infos) {
    const TensorType type = declared_type(info);
    ports.push_back({info.name.c_str(),
                     owner.layouts.emplace_back(layout_text(info.layout)).c_str(),
                     at_place(fmt::format("'{}'", info.name), [&] { return to_c(type); }),
                     info.scale, info.zero_point});
  }
  return ports;
}

CompileOptions options_from(const octavo_options* options) {
  if (options == nullptr) return {};
  if (options->size != sizeof(octavo_options)) {
    fail("the options are not this release's; start from OCTAVO_DEFAULT_OPTIONS");
  }
  return {.threads = options->threads,
          .isa = options->isa == nullptr ? "" : options->isa,
          .device = options->device == nullptr ? "" : options->device};
}

void call_back(octavo_callback callback, const FinishedJob& finished) {
  thread_local std::vector<octavo_tensor> outputs;
  octavo_job job{.user_data = std::any_cast<void*>(finished.user_data()),
                 .status = guarded([&] { describe(finished.outputs(), outputs); }),
                 .latency_ms = finished.latency_ms()};
  const std::string error = job.status == OCTAVO_OK ? "" : last_error.data();
  if (job.status == OCTAVO_OK) {
    job.outputs = outputs.data();
    job.output_count = outputs.size();
  } else {
    job.error = error.c_str();
  }
  const octavo_status status = callback(&job);
  if (status == OCTAVO_OK) return;
  if (status == job.status) describe(finished.outputs(), outputs);  // Throws the job's error.
  throw CallbackFailure{status};
}

template <class T>
const T* item_at(const std::vector<T>& items, size_t index) {
  return index < items.size() ? &items[index] : nullptr;
}

}  // namespace
}  // namespace octavo

using namespace octavo;  // NOLINT(google-global-names-in-headers): C's names are global.

const char* octavo_version() {
  static const std::string text(version());
  return text.c_str();
}

const char* octavo_last_error() { return last_error.data(); }

octavo_status octavo_load_extension(const char* path) {
  return guarded([&] { load_extension(not_null(path, "path")); });
}

octavo_status octavo_model_open(const char* path, const octavo_options* options,
                                octavo_model** model) {
  return create(model, "model", [&] {
    const Model source = read_model(not_null(path, "path"));
    auto opened = std::make_unique<octavo_model>(
        octavo_model{compile(source, options_from(options)),
                     {source.metadata().begin(), source.metadata().end()},
                     source.class_names()});
    opened->inputs = ports_of(opened->compiled.inputs(), *opened);
    opened->outputs = ports_of(opened->compiled.outputs(), *opened);
    return opened.release();
  });
}

void octavo_model_close(octavo_model* model) { delete model; }

size_t octavo_model_input_count(const octavo_model* model) {
  return model == nullptr ? 0 : model->inputs.size();
}

size_t octavo_model_output_count(const octavo_model* model) {
  return model == nullptr ? 0 : model->outputs.size();
}

const octavo_port* octavo_model_input(const octavo_model* model, size_t index) {
  return model == nullptr ? nullptr : item_at(model->inputs, index);
}

const octavo_port* octavo_model_output(const octavo_model* model, size_t index) {
  return model == nullptr ? nullptr : item_at(model->outputs, index);
}

const char* octavo_model_class_name(const octavo_model* model, size_t index) {
  const std::string* name = model == nullptr ? nullptr : item_at(model->class_names, index);
  return name == nullptr ? nullptr : name->c_str();
}

const char* octavo_model_metadata(const octavo_model* model, const char* key) {
  if (model == nullptr || key == nullptr) return nullptr;
  const auto found = model->metadata.find(key);
  return found == model->metadata.end() ? nullptr : found->second.c_str();
}

octavo_status octavo_model_preprocess(const octavo_model* model, const char* input,
                                      const octavo_tensor* image, octavo_tensor** result) {
  return create(result, "result", [&] {
    const CompiledModel& compiled = not_null(model, "model")->compiled;
    const size_t index = find_tensor(compiled.inputs(), not_null(input, "input"));
    const Sample sample{{{view_from_c(*not_null(image, "image")), SampleInput::Kind::kImage}}};
    const FeedTarget& target = Internals::of(compiled).batcher.targets()[index];
    Tensor tensor = feed(sample, {target}).tensors[0];
    require_range(compiled.inputs()[index], target.image);
    if (tensor.bytes() == image->data) tensor = tensor.clone();
    return new OwnedTensor{to_c(tensor), tensor};
  });
}

void octavo_tensor_free(octavo_tensor* tensor) { delete static_cast<OwnedTensor*>(tensor); }

octavo_status octavo_request_create(const octavo_model* model, int32_t threads,
                                    octavo_request** request) {
  return create(request, "request", [&] {
    return new octavo_request{InferRequest(not_null(model, "model")->compiled, threads)};
  });
}

void octavo_request_destroy(octavo_request* request) { delete request; }

octavo_status octavo_request_set_input(octavo_request* request, const char* name,
                                       const octavo_tensor* tensor) {
  return guarded([&] {
    not_null(request, "request")
        ->request.set_input(not_null(name, "name"), view_from_c(*not_null(tensor, "tensor")));
  });
}

octavo_status octavo_request_set_input_batch(octavo_request* request, const char* name,
                                             const octavo_tensor* samples, size_t count) {
  return guarded([&] {
    not_null(request, "request")
        ->request.set_input_batch(not_null(name, "name"), views_of(samples, count, "samples"));
  });
}

octavo_status octavo_request_set_output(octavo_request* request, const char* name,
                                        const octavo_tensor* tensor) {
  return guarded([&] {
    not_null(request, "request")
        ->request.set_output(not_null(name, "name"), tensor ? view_from_c(*tensor) : Tensor());
  });
}

octavo_status octavo_request_run(octavo_request* request, const octavo_tensor** outputs) {
  if (outputs != nullptr) *outputs = nullptr;
  return guarded([&] {
    const std::vector<Tensor>& results = not_null(request, "request")->request.run();
    if (outputs == nullptr) return;
    describe(results, request->outputs);
    *outputs = request->outputs.data();
  });
}

octavo_status octavo_queue_create(const octavo_model* model, int32_t requests,
                                  octavo_callback callback, octavo_queue** queue) {
  return create(queue, "queue", [&] {
    InferQueue::Callback wrapped;
    if (callback != nullptr) wrapped = [=](const FinishedJob& job) { call_back(callback, job); };
    const CompiledModel& compiled = not_null(model, "model")->compiled;
    return new octavo_queue{compiled, InferQueue(compiled, wrapped, requests)};
  });
}

void octavo_queue_destroy(octavo_queue* queue) { delete queue; }

octavo_status octavo_queue_start(octavo_queue* queue, const octavo_tensor* inputs,
                                 const octavo_tensor* outputs, void* user_data) {
  return guarded([&] {
    const CompiledModel& compiled = not_null(queue, "queue")->compiled;
    const std::vector<Tensor> sources = views_of(inputs, compiled.inputs().size(), "inputs");
    if (outputs == nullptr) return queue->queue.start(sources, user_data);
    queue->queue.start_into(sources, views_of(outputs, compiled.outputs().size(), "outputs"),
                            user_data);
  });
}

octavo_status octavo_queue_wait_all(octavo_queue* queue) {
  return guarded([&] { not_null(queue, "queue")->queue.wait_all(); });
}
