// Turns the cells of a table into numbers, and refuses those that could mean two things.
#pragma once

#include <cstddef>
#include <mercer/core/errors.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "support/dates.hpp"
#include "support/numbers.hpp"
#include "support/table.hpp"

namespace mercer::examples {

/// Whether a cell can be read as a number or a date.
[[nodiscard]] inline bool is_value(std::string_view cell) {
  return parse_number(cell, '.') || parse_number(cell, ',') || parse_date(cell);
}

/// The decimal mark that a cell proves: 0,5 and 1.234,5 prove a comma, while 12 and 1,234 prove nothing.
[[nodiscard]] inline std::optional<char> proven_decimal_mark(std::string_view cell) {
  if (cell.find_first_of(".,") == std::string_view::npos) return std::nullopt;
  const bool point = parse_number(cell, '.').has_value();
  if (point == parse_number(cell, ',').has_value()) return std::nullopt;
  return point ? '.' : ',';
}

/// Reads the cells of one column, in order. They must all be numbers or all be dates.
class CellReader {
 public:
  /// Without a decimal mark, a number that depends on it is an error.
  explicit CellReader(std::optional<char> decimal) : decimal_(decimal) {}

  [[nodiscard]] ColumnKind kind() const { return kind_.value_or(ColumnKind::number); }

  /// The value, or nothing for a missing one. Throws InvalidInput with the words that follow the cell in a sentence.
  std::optional<double> read(std::string_view cell) {
    if (const auto number = parse_number(cell, decimal_.value_or('.'))) {
      if (!decimal_ && parse_number(cell, ',') != number) {
        throw InvalidInput("could have a decimal mark or a thousands separator, and no other cell tells which. ",
                           "Name the decimal mark: --decimal point or --decimal comma.");
      }
      expect(ColumnKind::number);
      return number;
    }
    if (const auto date = parse_date(cell)) {
      expect(date->has_zone ? ColumnKind::utc_date : ColumnKind::date);
      return date->days;
    }
    if (is_missing(cell)) return std::nullopt;
    if (proven_decimal_mark(cell)) {
      throw InvalidInput("does not fit the decimal ", decimal_ == ',' ? "comma" : "point",
                         " of this table. Write all numbers in one way.");
    }
    throw InvalidInput("is neither a finite number nor a date such as 2024-03-09 or 2024-03-09T14:30. ",
                       "Correct it, or leave the cell empty to skip the row.");
  }

 private:
  void expect(ColumnKind found) {
    if (kind_ && kind_ != found) {
      throw InvalidInput("is ", name_of(found), ", but the column began with ", name_of(*kind_),
                         ". Write the whole column in one way.");
    }
    kind_ = found;
  }

  std::optional<char> decimal_;
  std::optional<ColumnKind> kind_;
};

}  // namespace mercer::examples
