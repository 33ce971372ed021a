// Reads a table as people save it: any usual separator and decimal mark, titles, gaps, and text in other columns.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iostream>
#include <mercer/core/errors.hpp>
#include <mercer/core/lazy.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "support/cell_reader.hpp"
#include "support/cells.hpp"
#include "support/header_row.hpp"
#include "support/table.hpp"
#include "support/table_gauge.hpp"

namespace mercer::examples {

struct TableOptions {
  std::optional<char> decimal = {};    ///< '.' or ','. Unset, the cells must show which.
  std::ostream* remarks = &std::cerr;  ///< Where skipped rows are counted. May be null.
};

/// A CSV file, split into cells. Only the columns that are read need hold numbers.
class TableFile {
 public:
  enum class Skipping : std::uint8_t { aloud, quiet };

  /// The header is the first row that has all the `required` names. The path "-" is standard input.
  explicit TableFile(const std::string& path, const Names& required = {}, const TableOptions& options = {})
      : TableFile(path, read_table_file(path), required, options) {}

  /// From the bytes of a file that messages call `source`.
  TableFile(std::string source, std::string_view bytes, const Names& required, const TableOptions& options)
      : source_(std::move(source)), options_(options) {
    const std::string_view text = utf8_text(source_, bytes);
    header_ = find_header(source_, text, required);
    cells_ = Cells(text, header_.separator);
    check_quotes(source_, cells_);
    for (std::size_t row = header_.row + 1; row < cells_.rows(); ++row) check_width(row);
  }

  /// The names in the header, as the file spells them.
  [[nodiscard]] const Names& names() const { return header_.names; }
  [[nodiscard]] bool has(std::string_view name) const { return !find_name(names(), name).empty(); }

  /// The columns that have a name, and more numbers or dates than text.
  [[nodiscard]] Names numeric_names() const {
    Names result;
    for (std::size_t column = 0; column < names().size(); ++column) {
      Index majority = 0;
      for (std::size_t row = header_.row + 1; row < cells_.rows(); ++row) {
        const std::string_view cell = cells_(row, column);
        if (is_value(cell)) {
          ++majority;
        } else if (!is_missing(cell)) {
          --majority;
        }
      }
      if (majority > 0 && !names()[column].empty()) result.push_back(names()[column]);
    }
    return result;
  }

  /// These columns, from the rows in which none of them is missing.
  [[nodiscard]] Table read(const Names& wanted, Skipping skipping = Skipping::aloud) const {
    if (wanted.empty()) throw InvalidInput(source_, " has no column of numbers to read, among ", shown(names()), ".");
    Table table;
    std::vector<std::size_t> columns;
    std::vector<CellReader> readers;
    const Lazy<Marks> marks;
    for (const std::string& name : wanted) {
      columns.push_back(column_of(name));
      table.names.push_back(names()[columns.back()]);
      readers.emplace_back(decimal_mark(columns.back(), marks));
    }
    table.values.resize(static_cast<Index>(cells_.rows() - header_.row - 1), std::ssize(wanted));
    for (std::size_t row = header_.row + 1; row < cells_.rows(); ++row) {
      bool complete = true;
      for (Index j = 0; j < table.values.cols(); ++j) {
        const std::optional<double> value = read_cell(readers[j], row, columns[j]);
        table.values(std::ssize(table.lines), j) = value.value_or(0);
        complete = complete && value;
      }
      (complete ? table.lines : table.skipped_lines).push_back(static_cast<Index>(cells_.line(row)));
    }
    table.values.conservativeResize(std::ssize(table.lines), Eigen::NoChange);
    for (const CellReader& reader : readers) table.kinds.push_back(reader.kind());
    if (table.rows() == 0) throw InvalidInput(source_, " has no row with a value in each of ", shown(table.names), ".");
    if (skipping == Skipping::aloud) count_skipped(table);
    return table;
  }

 private:
  /// Which decimal marks some column proves.
  struct Marks {
    bool point = false;
    bool comma = false;
  };

  void check_width(std::size_t row) const {
    const bool too_short = cells_.width(row) < names().size();
    if (!too_short && cells_.filled_width(row) <= names().size()) return;
    throw InvalidInput(source_, ", line ", cells_.line(row), ": the header has ", names().size(),
                       " cells, but this row has ", cells_.width(row), ". ",
                       too_short ? "Give it an empty cell for each missing value, or remove it."
                                 : "Remove the extra ones, or put quotes round a cell that holds the separator.");
  }

  [[nodiscard]] std::size_t column_of(std::string_view name) const {
    const Indices found = find_name(names(), name);
    if (found.empty()) throw_missing_column(source_, name, names());
    if (found.size() > 1) {
      throw InvalidInput(source_, ", line ", cells_.line(header_.row), ": columns ", found[0] + 1, " and ",
                         found[1] + 1, " are both called ", shown(name), ". Rename one.");
    }
    return found.front();
  }

  /// The mark that the first telling cell of the column proves.
  [[nodiscard]] std::optional<char> proven_mark(std::size_t column) const {
    for (std::size_t row = header_.row + 1; row < cells_.rows(); ++row) {
      if (const auto mark = proven_decimal_mark(cells_(row, column))) return mark;
    }
    return std::nullopt;
  }

  [[nodiscard]] bool has_comma(std::size_t column) const {
    for (std::size_t row = header_.row + 1; row < cells_.rows(); ++row) {
      if (cells_(row, column).find(',') != std::string_view::npos) return true;
    }
    return false;
  }

  [[nodiscard]] Marks proven_marks() const {
    Marks marks;
    for (std::size_t column = 0; column < names().size(); ++column) {
      const auto mark = proven_mark(column);
      marks = {marks.point || mark == '.', marks.comma || mark == ','};
    }
    return marks;
  }

  /// The column's own evidence comes first, then that of all the others if they agree.
  [[nodiscard]] std::optional<char> decimal_mark(std::size_t column, const Lazy<Marks>& marks) const {
    if (options_.decimal) return options_.decimal;
    if (const auto mark = proven_mark(column)) return mark;
    const auto [point, comma] = marks.get([&] { return proven_marks(); });
    if (point != comma) return point ? '.' : ',';
    // Semicolons are the sign of a decimal-comma locale. With no sign of one, 1.234 is what it seems.
    if (!comma && header_.separator != ';' && !has_comma(column)) return '.';
    return std::nullopt;
  }

  std::optional<double> read_cell(CellReader& reader, std::size_t row, std::size_t column) const {
    try {
      return reader.read(cells_(row, column));
    } catch (const InvalidInput& cause) {
      throw InvalidInput(source_, ", line ", cells_.line(row), ", column ", shown(names()[column]), ": ",
                         shown(cells_(row, column)), " ", cause.what());
    }
  }

  void count_skipped(const Table& table) const {
    const Indices& skipped = table.skipped_lines;
    if (skipped.empty() || options_.remarks == nullptr) return;
    *options_.remarks << source_ << ": skipped " << skipped.size() << " of " << skipped.size() + table.lines.size()
                      << " rows for a missing cell (" << (skipped.size() > 1 ? "the first " : "") << "on line "
                      << skipped.front() << ").\n";
  }

  std::string source_;
  TableOptions options_;
  HeaderRow header_;
  Cells cells_;
};

/// The named columns of a CSV file, or all its numeric columns if none is named.
[[nodiscard]] inline Table read_table(const std::string& path, const Names& names = {},
                                      const TableOptions& options = {}) {
  const TableFile file(path, names, options);
  return file.read(names.empty() ? file.numeric_names() : names);
}

}  // namespace mercer::examples
