// What mercer throws. A message names the call, the argument, the row and the remedy.
#pragma once

#include <locale>
#include <sstream>
#include <stdexcept>
#include <string>

namespace mercer {

/// The parts, streamed into one string whatever the global locale.
template <class... Parts>
[[nodiscard]] std::string join_text(const Parts&... parts) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  (text << ... << parts);
  return text.str();
}

/// The base of every error. Its message is the constructor's arguments, streamed in order.
class Error : public std::runtime_error {
 public:
  template <class... Parts>
  explicit Error(const Parts&... parts) : std::runtime_error(join_text(parts...)) {}
};

/// The arguments do not describe a problem that has an answer.
class InvalidInput : public Error {
 public:
  using Error::Error;
};

/// The answer cannot be computed to the accuracy promised.
class NumericalError : public Error {
 public:
  using Error::Error;
};

/// The problem needs more memory than it may have, or a file cannot be used.
class ResourceError : public Error {
 public:
  using Error::Error;
};

/// The progress callback returned false.
class Cancelled : public Error {
 public:
  using Error::Error;
};

}  // namespace mercer
