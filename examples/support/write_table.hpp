// Writes a table as CSV that reads back exactly, and that a spreadsheet takes for plain data.
#pragma once

#include <cmath>
#include <mercer/core/errors.hpp>
#include <string>
#include <string_view>

#include "support/dates.hpp"
#include "support/files.hpp"
#include "support/numbers.hpp"
#include "support/table.hpp"

namespace mercer::examples {

/// A name as a cell. One that a spreadsheet would run as a formula gets a leading apostrophe.
[[nodiscard]] inline std::string name_cell(std::string_view name) {
  std::string cell(trimmed(name));
  if (cell.find_first_of("=+-@") == 0) cell.insert(cell.begin(), '\'');
  if (cell.find_first_of(",;|\t\"\r\n") == std::string::npos) return cell;
  return '"' + replaced(cell, "\"", "\"\"") + '"';
}

/// A value as a cell: round-trip digits, an ISO date, or nothing for NaN.
[[nodiscard]] inline std::string value_cell(double value, ColumnKind kind) {
  if (std::isnan(value)) return {};
  if (kind == ColumnKind::number) return format_number(value);
  return format_date({.days = value, .has_zone = kind == ColumnKind::utc_date});
}

[[nodiscard]] inline std::string to_csv(const Table& table) {
  const Index width = table.values.cols();
  if (std::ssize(table.names) != width) {
    throw InvalidInput("to_csv: the table has ", table.names.size(), " names for ", width, " columns.");
  }
  std::string text;
  const auto append = [&](const std::string& cell, Index j) { (text += cell) += j + 1 < width ? ',' : '\n'; };
  for (Index j = 0; j < width; ++j) append(name_cell(table.names[j]), j);
  for (Index i = 0; i < table.rows(); ++i) {
    for (Index j = 0; j < width; ++j) append(value_cell(table.values(i, j), table.kind(j)), j);
  }
  return text;
}

/// The path "-" is standard output.
inline void write_table(const std::string& path, const Table& table) { write_file(path, to_csv(table)); }

}  // namespace mercer::examples
