// Refuses a table that is too large while it is being read, so that even an endless one is refused.
#pragma once

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <mercer/core/memory.hpp>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "support/files.hpp"

namespace mercer::examples {

inline constexpr std::size_t most_line_bytes = std::size_t{1} << 24;
inline constexpr std::size_t most_columns = 1'000'000;

inline void require_text(std::string_view source, std::string_view bytes) {
  if (bytes.find('\0') == std::string_view::npos) return;
  throw InvalidInput(source, " is a workbook, UTF-16 text or some other binary file. Save it as \"CSV UTF-8\".");
}

class TableGauge {
 public:
  /// A `memory_limit` of zero is the machine's.
  explicit TableGauge(std::string source, std::size_t memory_limit = 0)
      : source_(std::move(source)), memory_limit_(memory_limit) {}

  /// Takes the next piece of the file, which is much shorter than the longest line allowed.
  void add(std::string_view piece) {
    require_text(source_, piece);
    unsigned separators = 0;
    unsigned ends = 0;
    for (const char c : piece) {
      separators += c == ',' || c == ';' || c == '\t' || c == '|' ? 1 : 0;
      ends += c == '\n' || c == '\r' ? 1 : 0;
    }
    line_bytes_ = ends == 0 ? line_bytes_ + piece.size() : 0;
    if (line_bytes_ > most_line_bytes) {
      throw InvalidInput(source_, " has a line that is too large: the limit is ", most_line_bytes >> 20,
                         " MB. End each row with a line break.");
    }
    // The text and its cells, with the place and the number of each, and room for those lists to grow.
    require_room(needed_ += text_copies * static_cast<double>(piece.size()) + 24.0 * separators + 48.0 * ends);
  }

  /// For a file whose size is known before it is read.
  void expect(double bytes) const { require_room(text_copies * bytes); }

 private:
  static constexpr double text_copies = 3;

  void require_room(double bytes) const {
    require_memory(source_, "the table", bytes, memory_limit_,
                   "Give a sample of its rows, or only the columns in use.");
  }

  std::string source_;
  std::size_t memory_limit_;
  std::size_t line_bytes_ = 0;
  double needed_ = 0;
};

/// The bytes of a table's file, or of standard input if the path is "-".
[[nodiscard]] inline std::string read_table_file(const std::string& path) {
  TableGauge gauge(path);
  std::error_code unknown;
  if (const auto size = std::filesystem::file_size(path, unknown); !unknown) gauge.expect(static_cast<double>(size));
  return read_file(path, [&](std::string_view piece) { gauge.add(piece); });
}

}  // namespace mercer::examples
