// Opens files to read, and replaces them whole or not at all.
#pragma once

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <functional>
#include <mercer/io/container.hpp>
#include <random>
#include <string>
#include <system_error>

#if __has_include(<unistd.h>)
#include <fcntl.h>
#include <unistd.h>
#endif

namespace mercer::io {

[[nodiscard]] inline std::string name_of(const std::filesystem::path& path) { return '"' + path.string() + '"'; }

/// Messages call it `name`.
[[nodiscard]] inline std::filebuf open_file(std::string_view call, const std::filesystem::path& path,
                                            std::ios::openmode mode, const std::string& name) {
  std::error_code ignored;
  std::filebuf file;
  const bool is_folder = std::filesystem::is_directory(path, ignored);
  if (is_folder || file.open(path, mode | std::ios::binary) == nullptr) {
    throw ResourceError(call, ": cannot open ", name, ": ", std::generic_category().message(is_folder ? EISDIR : errno),
                        ".");
  }
  return file;
}

/// Waits for the disk, so that a power cut after a rename cannot leave an empty file.
[[nodiscard]] inline bool reach_disk([[maybe_unused]] const std::filesystem::path& path) {
#if __has_include(<unistd.h>)
  const int file = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  const bool reached = ::fsync(file) == 0 || errno == EINVAL;  // some file systems cannot be asked
  ::close(file);
  return reached;
#else
  return true;
#endif
}

/// Writes beside the file, then renames. Links and permissions stay; a pipe or a device is written directly.
inline void replace_file(const std::filesystem::path& path, const std::function<void(const Sink&)>& write) {
  namespace fs = std::filesystem;
  std::error_code error;
  const fs::file_status old = fs::status(path, error);
  const bool is_direct = fs::exists(old) && !fs::is_regular_file(old);
  fs::path target = path;
  for (int hop = 0; hop < 40 && !is_direct && fs::is_symlink(target, error); ++hop) {
    target = target.parent_path() / fs::read_symlink(target, error);
  }
  std::random_device random;
  const fs::path draft = is_direct ? path : target.parent_path() / join_text(".mercer-", random(), random());
  std::filebuf file = open_file("save", draft, std::ios::out, name_of(path));
  try {
    if (fs::is_regular_file(old)) fs::permissions(draft, old.permissions(), error);
    const Sink sink{&file, name_of(path)};
    write(sink);
    if (file.close() == nullptr) throw sink.failure();
    if (is_direct) return;
    if (!reach_disk(draft)) throw sink.failure();
    fs::rename(draft, target, error);
    if (error) throw ResourceError("save: cannot replace ", sink.name, ": ", error.message(), ".");
  } catch (...) {
    file.close();
    if (!is_direct) fs::remove(draft, error);
    throw;
  }
}

/// Returns read(source), with a failure of the device as a ResourceError.
template <class Read>
[[nodiscard]] auto read_from(std::streambuf* stream, const std::string& name, const Read& read) {
  if (stream == nullptr) throw ResourceError("load: ", name, " cannot be read. Check that it is open.");
  try {
    Source source(*stream, name);
    return read(source);
  } catch (const std::ios::failure& failure) {
    throw ResourceError("load: reading ", name, " failed: ", failure.what(), ".");
  }
}

template <class Read>
[[nodiscard]] auto read_from(std::istream& in, const Read& read) {
  return read_from(in ? in.rdbuf() : nullptr, "the stream", read);
}

template <class Read>
[[nodiscard]] auto read_from(const std::filesystem::path& path, const Read& read) {
  std::filebuf file = open_file("load", path, std::ios::in, name_of(path));
  return read_from(&file, name_of(path), read);
}

}  // namespace mercer::io
