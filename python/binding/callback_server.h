// Runs library work whose datasets, metrics or observer call back into Python.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>

#include "references.h"

namespace octavo::python {

// Releases the GIL while `work` runs on this thread.
void without_gil(const std::function<void()>& work);

// The work runs on a new thread, while the calling Python thread serves its callbacks and watches
// for signals. So the user's code needs no locks, and sees its own thread-local state.
class CallbackServer {
 public:
  // Throws what the work throws, unless Python raised something first.
  void run(const std::function<void()>& work);

  // Runs `task` on the Python thread, with the GIL, while the calling thread of the work waits. If
  // the task raises, this call throws; so do all later ones, unless it was the first Ctrl-C. Once
  // run() has ended, it does nothing.
  void call(const std::function<void()>& task);

  // Whether Ctrl-C was pressed or a callback raised. After one Ctrl-C alone, callbacks are still
  // served, so that the work can end cleanly.
  bool cancelled() const { return cancelled_; }

  // Throws what Python raised, if anything. After Ctrl-C, the KeyboardInterrupt carries `result`,
  // the work's partial result, as an attribute of that name.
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

  std::mutex mutex_;  // Guards all that follows.
  std::deque<Request*> requests_;
  bool finished_ = false;
  std::condition_variable posted_;
  std::condition_variable served_;
};

using SharedServer = std::shared_ptr<CallbackServer>;

}  // namespace octavo::python
