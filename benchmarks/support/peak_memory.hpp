// The most memory that this process has held.
#pragma once

#include <sys/resource.h>

namespace mercer::benchmarks {

inline double peak_megabytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) * 1024 / 1e6;  // Linux counts kibibytes
}

}  // namespace mercer::benchmarks
