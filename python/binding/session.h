// Work that calls back into Python.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "octavo/dataset.h"
#include "octavo/evaluate.h"
#include "octavo/progress.h"
#include "references.h"

namespace octavo::python {

void without_gil(const std::function<void()>& work);

// The work runs on a thread of its own, while the Python thread that asked for it serves its calls
// and watches for signals. So the user's code needs no locks, and sees its own thread's state.
class Session {
 public:
  // Throws what the work throws, unless Python raised something first.
  void run(const std::function<void()>& work);

  // From any thread of the work: has `task` run with the GIL, and waits for it. If it raises, this
  // throws, and so does every later call. After run() it does nothing.
  void call(const std::function<void()>& task);

  // Ctrl-C was pressed. Calls are still served, so that the work can end in order.
  bool cancelled() const { return cancelled_; }

  // Throws what Python raised, if anything. A result that came all the same goes with it.
  void raise_any(nb::handle result);

 private:
  struct Request {
    const std::function<void()>& task;
    bool served = false;
    bool succeeded = false;
  };

  void serve();
  bool attempt(const std::function<void()>& task);

  Reference raised_;
  std::atomic<bool> cancelled_ = false;
  std::atomic<bool> failed_ = false;

  std::mutex mutex_;  // For all that follows.
  std::deque<Request*> requests_;
  bool finished_ = false;
  std::condition_variable posted_;
  std::condition_variable served_;
};

// The library's plug-ins, made of Python objects.
using SharedSession = std::shared_ptr<Session>;
Observer observer_of(nb::handle reporter, const SharedSession& session);
std::shared_ptr<Dataset> dataset_of(nb::handle dataset, const SharedSession& session);
MetricFactory metric_factory_of(nb::handle factory, const SharedSession& session);

}  // namespace octavo::python
