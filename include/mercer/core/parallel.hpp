// The one place where mercer starts threads.
#pragma once

#include <algorithm>
#include <atomic>
#include <exception>
#include <functional>
#include <mercer/core/types.hpp>
#include <mutex>

#ifdef _OPENMP
#include <omp.h>
#endif

namespace mercer {

/// The threads worth using for `work` floating-point operations: one for little work, or inside a parallel region.
[[nodiscard]] inline Index thread_count([[maybe_unused]] double work = infinite) {
#ifdef _OPENMP
  constexpr double least_work = 4e6;  // some 40 µs: below it, waking a team and sharing caches cost what it saves
  if (work >= least_work && omp_in_parallel() == 0) return omp_get_max_threads();
#endif
  return 1;
}

namespace detail {

inline void run_on_team(Index count, [[maybe_unused]] Index threads, const std::function<void(Index)>& body) {
  std::atomic<Index> next = 0;
  std::mutex mutex;
  std::exception_ptr failure;
  Index failed_task = count;
#ifdef _OPENMP
#pragma omp parallel num_threads(static_cast <int>(threads))
#endif
  for (Index task = next++; task < count; task = next++) {
    try {
      body(task);
    } catch (...) {
      next = count;
      const std::scoped_lock lock(mutex);
      if (task < failed_task) {
        failed_task = task;
        failure = std::current_exception();
      }
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace detail

/// Calls body(0), ..., body(count − 1), which together cost about `work` operations. Tasks start in order. If some
/// throw, the caller gets the exception of the first, as in a serial loop.
template <class Body>
void parallel_for(Index count, double work, const Body& body) {
  const Index threads = std::min(count, thread_count(work));
  if (threads > 1) return detail::run_on_team(count, threads, std::cref(body));
  for (Index task = 0; task < count; ++task) body(task);
}

/// Calls body(start, size) on consecutive blocks of at most `block` of the `count` items.
template <class Body>
void parallel_blocks(Index count, Index block, double work, const Body& body) {
  parallel_for(block_count(count, block), work,
               [&](Index task) { body(task * block, std::min(block, count - task * block)); });
}

/// Calls body(part, start, size) on `parts` equal ranges of the `count` items. With a sum for each part, added in
/// order afterwards, a reduction gives the same bits in every run. Take `parts` from thread_count.
template <class Body>
void parallel_parts(Index count, Index parts, const Body& body) {
  parallel_for(parts, infinite, [&](Index part) {
    const Index start = count * part / parts;
    body(part, start, count * (part + 1) / parts - start);
  });
}

}  // namespace mercer
