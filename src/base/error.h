// Throwing errors. Bad input throws; assertions are for our own bugs.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <utility>

#include "octavo/error.h"

namespace octavo {

namespace detail {
[[noreturn]] void throw_error(ErrorKind kind, fmt::string_view format, fmt::format_args args);
[[noreturn]] void assertion_failed(const char* condition, const char* file, int line);
}  // namespace detail

// The input is wrong. Say what was found and what to do.
template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  detail::throw_error(ErrorKind::kBadInput, format, fmt::make_format_args(args...));
}

// The input is valid, but we do not handle it.
template <class... Args>
[[noreturn]] void unsupported(fmt::format_string<Args...> format, Args&&... args) {
  detail::throw_error(ErrorKind::kUnsupported, format, fmt::make_format_args(args...));
}

// Throws `error` again as "place: message". An interruption is thrown unchanged.
[[noreturn]] void rethrow_at(std::string_view place, const Error& error);

// Calls `body`, and puts "place: " before the message of any Error that it throws.
template <class Body>
decltype(auto) at_place(std::string_view place, Body&& body) {
  try {
    return std::forward<Body>(body)();
  } catch (const Error& error) {
    rethrow_at(place, error);
  }
}

}  // namespace octavo

// Checked in every build. A failure throws an Error of kind kInternal.
#define OCTAVO_ASSERT(condition) \
  ((condition) ? void() : ::octavo::detail::assertion_failed(#condition, __FILE__, __LINE__))
