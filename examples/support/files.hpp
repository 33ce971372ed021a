// Reads and writes whole files.
#pragma once

#include <array>
#include <cerrno>
#include <cstdio>
#include <functional>
#include <memory>
#include <mercer/core/errors.hpp>
#include <string>
#include <string_view>
#include <system_error>

namespace mercer::examples {

/// Sees each piece of a file before it is kept, and may throw.
using PieceCheck = std::function<void(std::string_view)>;

namespace detail {

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};

using File = std::unique_ptr<std::FILE, CloseFile>;

[[noreturn]] inline void throw_file_error(std::string_view verb, std::string_view path) {
  throw ResourceError("Cannot ", verb, " ", path, ": ", std::generic_category().message(errno), ".");
}

inline std::string read_rest(std::FILE* file, std::string_view path, const PieceCheck& check = {}) {
  std::string bytes;
  std::array<char, 1 << 16> buffer{};
  while (const std::size_t size = std::fread(buffer.data(), 1, buffer.size(), file)) {
    if (check) check({buffer.data(), size});
    bytes.append(buffer.data(), size);
  }
  if (std::ferror(file) != 0) throw_file_error("read", path);
  return bytes;
}

inline void write_all(std::FILE* file, std::string_view bytes, std::string_view path) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), file) != bytes.size() || std::fflush(file) != 0) {
    throw_file_error("write", path);
  }
}

}  // namespace detail

/// The bytes of a file, or of standard input if the path is "-".
[[nodiscard]] inline std::string read_file(const std::string& path, const PieceCheck& check = {}) {
  if (path == "-") return detail::read_rest(stdin, "standard input", check);
  const detail::File file(std::fopen(path.c_str(), "rb"));
  if (!file) detail::throw_file_error("read", path);
  return detail::read_rest(file.get(), path, check);
}

/// Writes to a file, or to standard output if the path is "-".
inline void write_file(const std::string& path, std::string_view bytes) {
  if (path == "-") return detail::write_all(stdout, bytes, "standard output");
  const detail::File file(std::fopen(path.c_str(), "wb"));
  if (!file) detail::throw_file_error("write", path);
  detail::write_all(file.get(), bytes, path);
}

}  // namespace mercer::examples
