// Finds the separator of a CSV file, and its header among the titles above it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <mercer/core/errors.hpp>
#include <string>
#include <string_view>
#include <tuple>

#include "support/cell_reader.hpp"
#include "support/cells.hpp"
#include "support/numbers.hpp"
#include "support/table.hpp"
#include "support/table_gauge.hpp"

namespace mercer::examples {

struct HeaderRow {
  char separator = ',';
  std::size_t row = 0;
  Names names = {};
};

/// The bytes without their byte-order mark.
[[nodiscard]] inline std::string_view utf8_text(std::string_view source, std::string_view bytes) {
  require_text(source, bytes);
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  return bytes.substr(bytes.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
}

inline void check_quotes(std::string_view source, const Cells& cells) {
  if (cells.bad_quote_line() == 0) return;
  throw InvalidInput(source, ", line ", cells.bad_quote_line(), ": a quote is not closed, or is inside a cell. ",
                     "Put quotes round the whole cell, and double those inside it.");
}

inline void check_columns(std::string_view source, const Cells& cells) {
  for (std::size_t row = 0; row < cells.rows(); ++row) {
    if (cells.filled_width(row) <= most_columns) continue;
    throw InvalidInput(source, ", line ", cells.line(row), ": the row is too large: the limit is ", most_columns,
                       " columns. Give each observation a row of its own.");
  }
}

[[noreturn]] inline void throw_missing_column(std::string_view source, std::string_view name, const Names& names) {
  throw InvalidInput(source, " has no column ", shown(name), ". Its header has ", shown(names), ".");
}

namespace detail {

inline Names row_names(const Cells& cells, std::size_t row) {
  Names names(cells.filled_width(row));
  for (std::size_t column = 0; column < names.size(); ++column) names[column] = cells(row, column);
  return names;
}

/// How much a row looks like the header, best last.
struct HeaderScore {
  std::ptrdiff_t required = 0;  ///< The required names that it has.
  bool above_values = false;    ///< It holds no value, and the next row, of its width, does.
  std::size_t width = 0;

  [[nodiscard]] auto rank() const { return std::tuple(required, above_values, width); }
};

/// Whether the cells have a number or a date among them, or are all missing.
inline bool looks_like_values(const Names& cells) {
  return std::any_of(cells.begin(), cells.end(), is_value) || std::all_of(cells.begin(), cells.end(), is_missing);
}

inline HeaderScore header_score(const Cells& cells, std::size_t row, const Names& required) {
  const Names names = row_names(cells, row);
  const auto is_here = [&](const std::string& name) { return !find_name(names, name).empty(); };
  const bool fits_next = row + 1 < cells.rows() && cells.width(row + 1) >= names.size();
  return {.required = std::count_if(required.begin(), required.end(), is_here),
          .above_values = fits_next && !looks_like_values(names) && looks_like_values(row_names(cells, row + 1)),
          .width = names.size()};
}

}  // namespace detail

/// Tries each separator on the top of the text. Of rows that look equally like a header, the first wins.
[[nodiscard]] inline HeaderRow find_header(std::string_view source, std::string_view text, const Names& required) {
  constexpr std::size_t most_titles = 200;
  constexpr std::size_t top_bytes = 1 << 18;
  const std::string_view top = text.substr(0, text.find_first_of("\r\n", top_bytes));
  HeaderRow best;
  detail::HeaderScore best_score;
  for (const char separator : {'\t', ';', ',', '|'}) {  // a lone column keeps its decimal commas
    const Cells cells(top, separator);
    check_columns(source, cells);
    for (std::size_t row = 0; row < std::min(cells.rows(), most_titles); ++row) {
      const detail::HeaderScore score = detail::header_score(cells, row, required);
      if (score.rank() > best_score.rank()) {
        best_score = score;
        best = {.separator = separator, .row = row, .names = detail::row_names(cells, row)};
      }
      if (score.above_values && score.required == std::ssize(required) && score.width > 1) break;
    }
  }
  if (best_score.required < std::ssize(required) || best.names.empty()) {
    if (top.size() == text.size()) check_quotes(source, Cells(top, best.names.size() > 1 ? best.separator : ','));
    if (best.names.empty()) throw InvalidInput(source, " is empty. It needs a header row, then rows of values.");
  }
  if (best_score.required == 0 && !best_score.above_values) {
    throw InvalidInput(source, " has no header with rows of values below it. Name its columns in the first line",
                       required.empty() ? "" : ": ", shown(required), ".");
  }
  for (const std::string& name : required) {
    if (find_name(best.names, name).empty()) throw_missing_column(source, name, best.names);
  }
  return best;
}

}  // namespace mercer::examples
