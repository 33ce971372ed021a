// Shows progress as one rewritten line, when stderr is a terminal.
#pragma once

#include <unistd.h>

#include <iostream>
#include <mercer/core/progress.hpp>

#include "support/main.hpp"

namespace mercer::examples {

/// Pass `line.callback()` as the option `progress`. The line is wiped by clear() and by the destructor.
class ProgressLine {
 public:
  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { clear(); }

  /// Must not be called after this object is gone.
  [[nodiscard]] ProgressCallback callback() {
    if (isatty(STDERR_FILENO) == 0) return {};
    return [this](const Progress& progress) {
      show(progress);
      return true;
    };
  }

  void clear() {
    if (visible_) std::cerr << wipe << std::flush;
    visible_ = false;
  }

 private:
  static constexpr const char* wipe = "\r\x1b[K";

  void show(const Progress& progress) {
    constexpr double seconds_between_updates = 0.1;
    if (since_update_.seconds() < seconds_between_updates) return;
    since_update_ = {};
    visible_ = true;
    std::cerr << join_text(wipe, progress.stage, ": ", static_cast<int>(100 * progress.fraction), '%') << std::flush;
  }

  Stopwatch since_update_;
  bool visible_ = false;
};

}  // namespace mercer::examples
