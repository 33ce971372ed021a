// How a long call says where it is, and how it is cancelled.
#pragma once

#include <functional>
#include <mercer/core/errors.hpp>
#include <string_view>

namespace mercer {

struct Progress {
  std::string_view stage = {};
  double fraction = 0;  ///< Of this stage, from 0 to 1.
};

/// Called on the caller's thread, between parallel steps. Returning false cancels.
using ProgressCallback = std::function<bool(const Progress&)>;

/// Tells the callback, if there is one, and throws Cancelled if it returns false.
inline void report_progress(const ProgressCallback& callback, std::string_view stage, double fraction) {
  if (callback && !callback({.stage = stage, .fraction = fraction})) {
    throw Cancelled("The progress callback cancelled the call while ", stage, ".");
  }
}

}  // namespace mercer
