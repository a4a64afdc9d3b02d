#include "callback_server.h"

#include <unistd.h>

#include <chrono>
#include <thread>

namespace octavo::python {
namespace {

constexpr std::chrono::milliseconds kSignalInterval(50);

// Unwinds the work after Python has raised. An Error could be taken for a bad sample and skipped.
struct Abandoned : std::exception {};

}  // namespace

void without_gil(const std::function<void()>& work) {
  std::exception_ptr error;
  PyThreadState* state = PyEval_SaveThread();
  try {
    work();
  } catch (...) {
    error = std::current_exception();
  }
  try {
    PyEval_RestoreThread(state);
  } catch (...) {
    // Python is exiting, and ends this daemon thread by unwinding it. The destructors above us
    // need the GIL, so the thread stays here instead.
    while (true) pause();
  }
  if (error) std::rethrow_exception(error);
}

void CallbackServer::run(const std::function<void()>& work) {
  std::exception_ptr error;
  std::thread worker([&] {
    try {
      work();
    } catch (...) {
      error = std::current_exception();
    }
    const std::lock_guard lock(mutex_);
    finished_ = true;
    posted_.notify_one();
  });
  serve();
  worker.join();
  if (!error) return;
  raise_any(nb::handle());
  std::rethrow_exception(error);
}

void CallbackServer::serve() {
  for (bool finished = false; !finished;) {
    Request* request = nullptr;
    without_gil([&] {
      std::unique_lock lock(mutex_);
      posted_.wait_for(lock, kSignalInterval, [&] { return finished_ || !requests_.empty(); });
      finished = finished_;
      if (requests_.empty()) return;
      request = requests_.front();
      requests_.pop_front();
    });
    release_dropped_references();
    attempt([] {
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
    });
    if (request == nullptr) continue;
    const bool succeeded = !failed_ && attempt(request->task);
    const std::lock_guard lock(mutex_);
    request->served = true;
    request->succeeded = succeeded;
    served_.notify_all();
  }
}

bool CallbackServer::attempt(const std::function<void()>& task) {
  nb::object raised;
  try {
    task();
    return true;
  } catch (const nb::python_error& error) {
    raised = nb::borrow(error.value());
  } catch (const Error& error) {
    raised = exception_of(error);
  } catch (const std::exception& error) {
    raised = exception_of(Error(ErrorKind::kInternal, error.what()));
  }
  const bool interrupt = PyErr_GivenExceptionMatches(raised.ptr(), PyExc_KeyboardInterrupt) != 0;
  if (cancelled_.exchange(true) || !interrupt) failed_ = true;
  if (!raised_) raised_ = keep(raised);
  return false;
}

void CallbackServer::call(const std::function<void()>& task) {
  Request request{task};
  std::unique_lock lock(mutex_);
  if (finished_) return;
  requests_.push_back(&request);
  posted_.notify_one();
  served_.wait(lock, [&] { return request.served; });
  if (request.succeeded) return;
  if (failed_) throw Abandoned();
  throw Error(ErrorKind::kInterrupted, "interrupted");
}

void CallbackServer::raise_any(nb::handle result) {
  if (!raised_) return;
  const Reference raised = std::move(raised_);
  const nb::handle exception(raised.get());
  if (result.is_valid() && !failed_) exception.attr("result") = result;
  PyErr_SetObject(exception.type().ptr(), exception.ptr());
  throw nb::python_error();
}

}  // namespace octavo::python
