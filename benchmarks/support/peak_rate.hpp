// The machine's limit: independent chains of multiply-adds in registers, on every thread.
#pragma once

#include <algorithm>
#include <atomic>
#include <mercer/core/parallel.hpp>

#include "support/main.hpp"

namespace mercer::benchmarks {

/// Operations a second in double, the best of a few tries.
inline double peak_rate() {
  using Registers = Eigen::Array<double, 12 * std::max(EIGEN_MAX_ALIGN_BYTES, 16) / sizeof(double), 1>;
  constexpr Index steps = 20'000'000;
  std::atomic<double> kept = 0;  // so that the loop is not optimised away
  double seconds = infinite;
  for (int attempt = 0; attempt < 5; ++attempt) {
    const examples::Stopwatch stopwatch;
    parallel_for(thread_count(), infinite, [&](Index) {
      Registers x = Registers::LinSpaced(kept, 2);
      for (Index step = 0; step < steps; ++step) x = x * 0.999 + 0.001;
      kept = x.mean();
    });
    seconds = std::min(seconds, stopwatch.seconds());
  }
  return 2.0 * steps * static_cast<double>(Registers::SizeAtCompileTime * thread_count()) / seconds;
}

}  // namespace mercer::benchmarks
