// What every example's main does: errors to stderr, and an honest exit status.
#pragma once

#include <chrono>
#include <cstdlib>
#include <exception>
#include <functional>
#include <iostream>
#include <mercer/core/errors.hpp>
#include <new>
#include <string>
#include <string_view>

namespace mercer::examples {

inline constexpr int exit_failure = 1;
inline constexpr int exit_usage = 2;

/// Runs `body`, and returns the exit status.
inline int run_guarded(const std::function<void()>& body) {
  try {
    body();
    if (!std::cout.flush()) throw ResourceError("Cannot write standard output.");
    return 0;
  } catch (const std::bad_alloc&) {
    std::cerr << "error: out of memory. Try a smaller problem.\n";
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
  }
  return exit_failure;
}

/// The main of an example without flags. For one with flags, see flags.hpp.
inline int run_example(int argc, char** argv, std::string_view description, const std::function<void()>& body) {
  if (argc <= 1) return run_guarded(body);
  const std::string_view argument = argv[1];
  const bool asked = argument == "--help" || argument == "-h";
  (asked ? std::cout : std::cerr) << description << "\nThis example takes no arguments.\n";
  return asked ? 0 : exit_usage;
}

/// Where an example's picture goes: NAME.png, in the folder MERCER_PICTURES or else the current one.
[[nodiscard]] inline std::string picture_path(std::string_view name) {
  const char* folder = std::getenv("MERCER_PICTURES");
  return folder == nullptr || *folder == '\0' ? join_text(name, ".png") : join_text(folder, "/", name, ".png");
}

/// Wall time since it was made.
class Stopwatch {
 public:
  [[nodiscard]] double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

}  // namespace mercer::examples
