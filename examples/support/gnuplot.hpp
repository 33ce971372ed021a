// Runs gnuplot on a script, without a shell, and quotes text for it.
#pragma once

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <mercer/core/errors.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "support/files.hpp"
#include "support/text.hpp"

extern "C" char** environ;  // NOLINT(readability-redundant-declaration): only glibc declares it

namespace mercer::examples {

/// A gnuplot string that stays text. Whatever could end it, or start a command or a macro, is an octal escape.
[[nodiscard]] inline std::string gnuplot_string(std::string_view text) {
  std::string result = "\"";
  bool escaped = false;
  for (const char c : text) {
    // A digit after an escape would be read as part of it.
    escaped = std::string_view("\"'`\\@#$;").find(c) != std::string_view::npos || (escaped && is_digit(c));
    if (is_control(c)) {
      result += ' ';
    } else if (escaped) {
      result += join_text('\\', c / 64, c / 8 % 8, c % 8);
    } else {
      result += c;
    }
  }
  return result + '"';
}

/// What gnuplot writes when it reads `script`, or nothing if it is not installed.
[[nodiscard]] inline std::optional<std::string> run_gnuplot(std::string_view script) {
  constexpr std::string_view temporary = "a temporary file";
  const detail::File input(std::tmpfile());
  const detail::File output(std::tmpfile());
  if (!input || !output) detail::throw_file_error("create", temporary);
  detail::write_all(input.get(), script, temporary);
  std::rewind(input.get());

  posix_spawn_file_actions_t streams;
  posix_spawn_file_actions_init(&streams);
  posix_spawn_file_actions_adddup2(&streams, fileno(input.get()), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&streams, fileno(output.get()), STDOUT_FILENO);
  std::array<std::string, 3> words = {"gnuplot", "--default-settings", "/dev/stdin"};
  std::array<char*, 4> arguments = {words[0].data(), words[1].data(), words[2].data(), nullptr};
  pid_t child = 0;
  const int error = posix_spawnp(&child, arguments[0], &streams, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&streams);
  if (error == ENOENT) return std::nullopt;
  int status = 0;
  if (error != 0 || waitpid(child, &status, 0) != child || status != 0) {
    throw ResourceError("gnuplot could not draw the picture. It needs version 5.2 or later, with cairo for PNG.");
  }
  std::rewind(output.get());
  return detail::read_rest(output.get(), temporary);
}

}  // namespace mercer::examples
