// A non-owning reference to a callable, like C++26's std::function_ref.
#pragma once

#include <type_traits>
#include <utility>

namespace octavo {

template <class Signature>
class FunctionRef;

// It never allocates, and must not outlive the callable, so use it for parameters.
template <class Result, class... Args>
class FunctionRef<Result(Args...)> {
 public:
  template <class Callable>
  requires(std::is_invocable_r_v<Result, const Callable&, Args...> && !std::is_function_v<Callable>)
      FunctionRef(const Callable& callable)
      : callable_(&callable), call_([](const void* target, Args... args) -> Result {
          return (*static_cast<const Callable*>(target))(std::forward<Args>(args)...);
        }) {}

  Result operator()(Args... args) const { return call_(callable_, std::forward<Args>(args)...); }

 private:
  const void* callable_;
  Result (*call_)(const void*, Args...);
};

}  // namespace octavo
