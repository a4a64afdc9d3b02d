// Binds compiled models, requests and queues.
#include <sys/eventfd.h>

#include "octavo/queue.h"
#include "types.h"

namespace octavo::python {
namespace {

using Tensors = std::vector<Tensor>;

// Tensors that become writable arrays. Any other Tensor becomes a read-only one.
struct Outputs {
  Tensors tensors;
};

// A request behind a mutex: runs release the GIL, so two Python threads could enter one at once.
class GuardedRequest {
 public:
  GuardedRequest(const CompiledModel& model, int threads) : request_(model, threads) {}

  template <class Body>
  auto use(const Body& body) {
    const std::lock_guard lock(mutex_);
    return body(request_);
  }

 private:
  std::mutex mutex_;
  InferRequest request_;
};

// A job's id, its outputs or else its error, and its latency.
using Finished = std::tuple<int64_t, Outputs, std::optional<Error>, double>;

// Keeps finished jobs until Python takes them, and signals an eventfd for each.
class SignallingQueue {
 public:
  SignallingQueue(const CompiledModel& model, int requests, int event_fd)
      : event_fd_(event_fd),
        queue_(
            model, [this](const FinishedJob& job) { finish(job); }, requests) {}

  InferQueue& queue() { return queue_; }

  std::vector<Finished> take() {
    const std::lock_guard lock(mutex_);
    return std::exchange(finished_, {});
  }

 private:
  void finish(const FinishedJob& job) {
    Outputs outputs;
    std::optional<Error> failure;
    try {
      outputs.tensors = job.outputs();
    } catch (const Error& error) {
      failure = error;
    } catch (const std::exception& error) {
      failure.emplace(ErrorKind::kInternal, error.what());
    }
    const std::lock_guard lock(mutex_);
    finished_.emplace_back(std::any_cast<int64_t>(job.user_data()), std::move(outputs), failure,
                           job.latency_ms());
    eventfd_write(event_fd_, 1);
  }

  int event_fd_;
  std::mutex mutex_;
  std::vector<Finished> finished_;
  InferQueue queue_;  // Declared last, so that its jobs end before the other members go.
};

using Request = std::shared_ptr<GuardedRequest>;
using Queue = std::shared_ptr<SignallingQueue>;

}  // namespace

template <>
struct Convert<Outputs> {
  static nb::object cast(const Outputs& outputs) {
    nb::list list;
    for (const Tensor& tensor : outputs.tensors) list.append(array_of(tensor, /*writable=*/true));
    return list;
  }
};

template <class T>
requires std::is_same_v<T, Request> || std::is_same_v<T, Queue>
struct Convert<T> {
  static T load(nb::handle object, Call& call) { return native_of<T>(object, call, "a handle"); }
  static nb::object cast(const T& value) { return native(value); }
};

namespace {

void define_requests(nb::module_& module) {
  define(
      module, "make_request", +[](const CompiledModel& model, int threads) {
        return std::make_shared<GuardedRequest>(model, threads);
      });
  define(
      module, "run", +[](const Request& request, const Tensors& inputs) {
        return Outputs{request->use([&](InferRequest& own) { return own.run(inputs); })};
      });
  define(
      module, "run_bound", +[](const Request& request) {
        return Outputs{request->use([](InferRequest& own) { return own.run(); })};
      });
  define(
      module, "run_sample", +[](const Request& request, const Sample& sample) {
        return Outputs{request->use([&](InferRequest& own) { return own.run_sample(sample); })};
      });
  define(
      module, "set_input", +[](const Request& request, Text name, const Tensor& tensor) {
        request->use([&](InferRequest& own) { own.set_input(name, tensor); });
      });
  define(
      module, "set_input_batch", +[](const Request& request, Text name, const Tensors& samples) {
        request->use([&](InferRequest& own) { own.set_input_batch(name, samples); });
      });
  define(
      module, "set_output",
      +[](const Request& request, Text name, const std::optional<Tensor>& tensor) {
        request->use([&](InferRequest& own) { own.set_output(name, tensor.value_or(Tensor())); });
      });
}

void define_queues(nb::module_& module) {
  define(
      module, "make_queue", +[](const CompiledModel& model, int requests, int event_fd) {
        const auto made = std::make_shared<SignallingQueue>(model, requests, event_fd);
        return std::tuple(made, made->queue().requests(), made->queue().threads_per_request());
      });
  define(
      module, "start",
      +[](const Queue& queue, const Tensors& inputs, const std::optional<Tensors>& outputs,
          int64_t job_id) {
        outputs ? queue->queue().start_into(inputs, *outputs, job_id)
                : queue->queue().start(inputs, job_id);
      });
  define(
      module, "take_finished", +[](const Queue& queue) { return queue->take(); });
}

}  // namespace

void define_inference(nb::module_& module) {
  define(module, "compile", compile);
  define(
      module, "describe_compiled", +[](const CompiledModel& model) {
        return std::tuple(model.inputs(), model.outputs(), model.options());
      });
  define(module, "prepare", &CompiledModel::prepare);
  define_requests(module);
  define_queues(module);
}

}  // namespace octavo::python
