// Named columns of numbers.
#pragma once

#include <cstdint>
#include <mercer/core/errors.hpp>
#include <mercer/core/types.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "support/text.hpp"

namespace mercer::examples {

/// Dates are held as days since 1970-01-01; those that came with a time zone, in UTC.
enum class ColumnKind : std::uint8_t { number, date, utc_date };

[[nodiscard]] constexpr const char* name_of(ColumnKind kind) {
  if (kind == ColumnKind::number) return "a number";
  return kind == ColumnKind::date ? "a date without a time zone" : "a date with a time zone";
}

/// The places in `names` that spell `name` exactly or, if there are none, up to letter case and spaces.
[[nodiscard]] inline Indices find_name(const Names& names, std::string_view name) {
  const auto places = [&](const auto& matches) {
    Indices found;
    for (Index k = 0; k < std::ssize(names); ++k) {
      if (matches(names[k])) found.push_back(k);
    }
    return found;
  };
  const Indices exact = places([key = trimmed(name)](const std::string& other) { return other == key; });
  return exact.empty() ? places([key = folded(name)](const std::string& other) { return folded(other) == key; })
                       : exact;
}

struct Table {
  Names names = {};
  Eigen::MatrixXd values = {};
  std::vector<ColumnKind> kinds = {};  ///< Columns beyond its end are numbers.
  Indices lines = {};                  ///< The line of each row, in the file that it was read from.
  Indices skipped_lines = {};          ///< Those with a missing cell.

  [[nodiscard]] Index rows() const { return values.rows(); }
  [[nodiscard]] ColumnKind kind(Index j) const { return j < std::ssize(kinds) ? kinds[j] : ColumnKind::number; }

  [[nodiscard]] Index index_of(std::string_view name) const {
    const Indices found = find_name(names, name);
    if (found.empty()) throw InvalidInput("The table has no column ", shown(name), ", only ", shown(names), ".");
    return found.front();
  }

  [[nodiscard]] Eigen::VectorXd column(std::string_view name) const { return values.col(index_of(name)); }

  [[nodiscard]] Eigen::MatrixXd columns(const Names& wanted) const {
    Eigen::MatrixXd result(rows(), std::ssize(wanted));
    for (Index j = 0; j < result.cols(); ++j) result.col(j) = values.col(index_of(wanted[j]));
    return result;
  }

  /// The rows in which a column has this value: `where("test", 1)`.
  [[nodiscard]] Table where(std::string_view name, double value) const { return filtered(name, value, true); }
  [[nodiscard]] Table where_not(std::string_view name, double value) const { return filtered(name, value, false); }

 private:
  [[nodiscard]] Table filtered(std::string_view name, double value, bool equal) const {
    const Index j = index_of(name);
    Indices kept;
    Table result{.names = names, .kinds = kinds};
    for (Index i = 0; i < rows(); ++i) {
      if ((values(i, j) == value) != equal) continue;
      kept.push_back(i);
      if (!lines.empty()) result.lines.push_back(lines[i]);
    }
    result.values = values(kept, Eigen::indexing::all);
    return result;
  }
};

}  // namespace mercer::examples
