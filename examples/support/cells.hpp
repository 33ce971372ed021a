// Splits CSV text into rows of cells, with libcsv.
#pragma once

#include <csv.h>

#include <algorithm>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "support/text.hpp"

namespace mercer::examples {

/// The trimmed cells of each row that is not empty, up to the first misplaced quote.
class Cells {
 public:
  Cells() = default;

  Cells(std::string_view text, char separator) {
    csv_parser parser{};
    csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL);
    const std::unique_ptr<csv_parser, decltype(&csv_free)> cleanup(&parser, csv_free);
    csv_set_delim(&parser, static_cast<unsigned char>(separator));
    csv_set_blk_size(&parser, 1 << 14);  // what its buffer grows by; after an unclosed quote, the rest is one cell
    if (separator == '\t') csv_set_space_func(&parser, [](unsigned char c) { return c == ' ' ? 1 : 0; });
    characters_.reserve(text.size());
    while (!text.empty()) {  // a line at a time, because libcsv does not count them
      const std::size_t size = first_line_size(text);
      ++line_;
      if (row_line_ == 0) row_line_ = line_;
      if (csv_parse(&parser, text.data(), size, end_cell, end_row, this) != size) break;
      text.remove_prefix(size);
    }
    if (!text.empty() || csv_fini(&parser, end_cell, end_row, this) != 0) bad_quote_line_ = row_line_;
  }

  [[nodiscard]] std::size_t rows() const { return lines_.size(); }
  [[nodiscard]] std::size_t width(std::size_t row) const { return first_cell_[row + 1] - first_cell_[row]; }

  /// The width without the empty cells at the end.
  [[nodiscard]] std::size_t filled_width(std::size_t row) const {
    std::size_t count = width(row);
    while ((*this)(row, count - 1).empty()) --count;
    return count;
  }

  [[nodiscard]] std::string_view operator()(std::size_t row, std::size_t column) const {
    const std::size_t cell = first_cell_[row] + column;
    return {characters_.data() + starts_[cell], starts_[cell + 1] - starts_[cell]};
  }

  /// The line, counted from 1, on which a row starts.
  [[nodiscard]] std::size_t line(std::size_t row) const { return lines_[row]; }

  /// The line of the row with a misplaced or unclosed quote, or 0.
  [[nodiscard]] std::size_t bad_quote_line() const { return bad_quote_line_; }

 private:
  static std::size_t first_line_size(std::string_view text) {
    std::size_t size = 0;
    while (size < text.size() && text[size] != '\n' && text[size] != '\r') ++size;
    return std::min(text.size(), size + (text.substr(size).starts_with("\r\n") ? 2 : 1));
  }

  static void end_cell(void* data, std::size_t size, void* self) {
    auto& cells = *static_cast<Cells*>(self);
    cells.characters_ += trimmed({static_cast<const char*>(data), size});
    cells.starts_.push_back(cells.characters_.size());
  }

  static void end_row(int /*terminator*/, void* self) {
    auto& cells = *static_cast<Cells*>(self);
    if (cells.starts_[cells.first_cell_.back()] == cells.characters_.size()) {
      cells.starts_.resize(cells.first_cell_.back() + 1);
    } else {
      cells.first_cell_.push_back(cells.starts_.size() - 1);
      cells.lines_.push_back(cells.row_line_);
    }
    cells.row_line_ = 0;
  }

  std::string characters_;
  std::vector<std::size_t> starts_ = {0};      ///< Of each cell, in characters_.
  std::vector<std::size_t> first_cell_ = {0};  ///< Of each row, in starts_.
  std::vector<std::size_t> lines_;
  std::size_t line_ = 0;
  std::size_t row_line_ = 0;
  std::size_t bad_quote_line_ = 0;
};

}  // namespace mercer::examples
