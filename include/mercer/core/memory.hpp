// Refuses a problem that cannot fit, before anything is allocated.
#pragma once

#include <algorithm>
#include <cstddef>
#include <fstream>
#include <mercer/core/errors.hpp>
#include <mercer/core/types.hpp>
#include <string_view>

#if __has_include(<unistd.h>)
#include <sys/resource.h>
#include <unistd.h>
#endif

namespace mercer {

namespace detail {

/// The cap on this process's address space, as `ulimit -v` sets it; infinite if there is none.
[[nodiscard]] inline double address_cap() {
#if __has_include(<unistd.h>)
  if (rlimit limit{}; getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
    return static_cast<double>(limit.rlim_cur);
  }
#endif
  return infinite;
}

/// What the process has not yet taken of that cap. Unlike other limits, it fails the first allocation that passes it.
[[nodiscard]] inline double addresses_left() {
  double left = address_cap();
#if __has_include(<unistd.h>)
  if (double pages = 0; left < infinite && std::ifstream("/proc/self/statm") >> pages) {
    left -= pages * static_cast<double>(sysconf(_SC_PAGESIZE));
  }
#endif
  return left;
}

}  // namespace detail

/// The bytes that this process may have: the least of the machine's memory, its container's and its own limit.
[[nodiscard]] inline double machine_memory() {
  static const double bytes = [] {
    double least = 0x1p47;  // the address space of a 64-bit process
#if __has_include(<unistd.h>)
    least = static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
#endif
    for (const char* path : {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
      if (double limit = 0; std::ifstream(path) >> limit) least = std::min(least, limit);
    }
    return std::min(least, detail::address_cap());
  }();
  return bytes;
}

/// The size of a rows × cols matrix, as a double so that it cannot overflow.
template <class Scalar>
[[nodiscard]] constexpr double matrix_bytes(Index rows, Index cols) {
  return static_cast<double>(rows) * static_cast<double>(cols) * sizeof(Scalar);
}

/// The bytes that the option `memory_limit` allows: the machine's, if it is zero.
[[nodiscard]] inline double allowed_memory(std::size_t memory_limit) {
  return memory_limit > 0 ? static_cast<double>(memory_limit) : machine_memory();
}

/// Throws ResourceError if `what` needs more bytes than `memory_limit` allows.
inline void require_memory(std::string_view call, std::string_view what, double bytes, std::size_t memory_limit,
                           std::string_view remedy) {
  const auto require = [&](double most, std::string_view whose) {
    if (bytes <= most) return;
    throw ResourceError(call, ": ", what, " is too large: it needs ", bytes / 1e6, " MB of memory, and ", whose,
                        most / 1e6, " MB. ", remedy);
  };
  require(allowed_memory(memory_limit), memory_limit > 0 ? "memory_limit is " : "this machine has ");
  constexpr double worth_asking = 0x1p24;
  if (bytes > worth_asking) require(detail::addresses_left(), "the cap on this process leaves ");
}

}  // namespace mercer
