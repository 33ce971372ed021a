// Where to predict: at the rows of a file, or on a grid.
#pragma once

#include <cmath>
#include <iostream>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fit/training.hpp"

namespace mercer::examples::fit {

struct Queries {
  Table table = {};                 ///< Its first columns are the inputs.
  std::optional<Table> known = {};  ///< The rows that also have the target.
};

/// The values that one input takes on a grid.
struct GridAxis {
  double from = 0;
  double to = 0;
  Index count = 1;
};

/// All combinations, with the first input changing fastest.
[[nodiscard]] inline Table grid_table(const Schema& schema, const std::vector<GridAxis>& axes) {
  double rows = 1;
  for (const GridAxis& axis : axes) rows *= static_cast<double>(axis.count);
  constexpr double most = 1e7;
  if (rows > most) throw InvalidInput("--grid: ", rows, " points are too many. Hold some inputs, as in x=5.");
  Table table{.names = schema.names(), .values = Eigen::MatrixXd(static_cast<Index>(rows), std::ssize(axes))};
  Index stride = 1;
  for (Index j = 0; j < std::ssize(axes); ++j) {
    const auto [from, to, count] = axes[j];
    const auto steps = static_cast<double>(std::max<Index>(count - 1, 1));
    for (Index i = 0; i < table.rows(); ++i) {
      // Multiplying first keeps round steps round.
      const auto k = static_cast<double>(i / stride % count);
      table.values(i, j) = k == steps ? to : from + (to - from) * k / steps;
    }
    table.kinds.push_back(schema.inputs[j].kind);
    stride *= count;
  }
  return table;
}

[[nodiscard]] inline std::vector<GridAxis> at_medians(const Schema& schema) {
  std::vector<GridAxis> axes;
  for (const Input& input : schema.inputs) axes.push_back({input.median, input.median});
  return axes;
}

namespace detail {

inline Index grid_count(std::string_view text) {
  const double count = parse_number(trimmed(text), '.').value_or(0);
  if (count < 2 || count > 1e9 || count != std::floor(count)) {
    throw InvalidInput("--grid: ", shown(text), " is not a count of 2 or more. Write 100, x=0..10:101 or x=5.");
  }
  return static_cast<Index>(count);
}

inline double grid_value(const Input& input, std::string_view text) {
  const std::optional<double> number = parse_number(trimmed(text), '.');
  if (number && input.kind == ColumnKind::number) return *number;
  const std::optional<Date> date = parse_date(trimmed(text));
  if (date && input.kind == (date->has_zone ? ColumnKind::utc_date : ColumnKind::date)) return date->days;
  throw InvalidInput("--grid: ", shown(text), " is not ", name_of(input.kind), ", as ", shown(input.name), " is.");
}

/// From VALUE or FROM..TO:COUNT.
inline GridAxis grid_axis(const Input& input, std::string_view text) {
  const std::size_t dots = text.find("..");
  if (dots == std::string_view::npos) return {grid_value(input, text), grid_value(input, text)};
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos || colon < dots) {
    throw InvalidInput("--grid: ", shown(text), " has no count. Write FROM..TO:COUNT.");
  }
  return {grid_value(input, text.substr(0, dots)), grid_value(input, text.substr(dots + 2, colon - dots - 2)),
          grid_count(text.substr(colon + 1))};
}

}  // namespace detail

/// Entries are NAME=VALUE, NAME=FROM..TO:COUNT, and counts over the range of the data for the other inputs: one for
/// all or one for each. Without a count they stay at their medians.
[[nodiscard]] inline Table grid_from(const Names& entries, const Schema& schema) {
  std::vector<GridAxis> axes = at_medians(schema);
  Indices others = schema.used();
  Indices counts;
  for (const std::string_view entry : entries) {
    const std::size_t equals = entry.rfind('=');
    if (equals == std::string_view::npos) {
      counts.push_back(detail::grid_count(entry));
    } else {
      const Index j = schema.input_named("--grid", entry.substr(0, equals));
      axes[j] = detail::grid_axis(schema.inputs[j], entry.substr(equals + 1));
      std::erase(others, j);
    }
  }
  if (counts.size() > 1 && counts.size() != others.size()) {
    throw InvalidInput("--grid: ", counts.size(), " counts for ", others.size(), " inputs. Give one, or one for each.");
  }
  for (std::size_t k = 0; !counts.empty() && k < others.size(); ++k) {
    const Input& input = schema.inputs[others[k]];
    axes[others[k]] = {input.lower, input.upper, counts[k % counts.size()]};
  }
  return grid_table(schema, axes);
}

[[nodiscard]] inline Queries read_queries(const Request& request, const Schema& schema) {
  Names wanted = joined(schema.names(), coefficient_columns(parse_formula("operator", request.predicted)));
  const TableFile file(request.at, wanted, request.tables);
  const Names numeric = file.numeric_names();
  const auto is_there = [&](const std::string& name) { return !find_name(numeric, name).empty(); };
  if (!schema.noise_column.empty() && is_there(schema.noise_column)) wanted.push_back(schema.noise_column);
  Queries queries{file.read(wanted)};
  schema.check(request.at, queries.table);
  const Names scored = own_columns({.column = schema.target, .observed = schema.observed});
  if (std::all_of(scored.begin(), scored.end(), is_there)) {
    queries.known = file.read(joined(wanted, scored), TableFile::Skipping::quiet);
  }
  return queries;
}

/// Empty if none is asked for.
[[nodiscard]] inline Queries queries_for(const Request& request, const Schema& schema) {
  if (!request.at.empty()) return read_queries(request, schema);
  return {request.grid.empty() ? Table{.values = Eigen::MatrixXd(0, std::ssize(schema.inputs))}
                               : grid_from(request.grid, schema)};
}

/// Says if predictions rest on an assumption that the data cannot check.
inline void remark_on_extrapolation(const Schema& schema, const Table& table) {
  Eigen::ArrayX<bool> outside = Eigen::ArrayX<bool>::Constant(table.rows(), false);
  Names names;
  for (Index j = schema.is_lonlat() ? 2 : 0; j < std::ssize(schema.inputs); ++j) {
    const Input& input = schema.inputs[j];
    const double margin = 0.05 * (input.upper - input.lower);
    const Eigen::ArrayXd values = table.values.col(j);
    const Eigen::ArrayX<bool> here = values < input.lower - margin || values > input.upper + margin;
    if (here.any()) names.push_back(input.name);
    outside = outside || here;
  }
  if (names.empty()) return;
  std::cerr << outside.count() << " of " << table.rows() << " queries lie beyond the data, in " << shown(names)
            << ".\n";
}

}  // namespace mercer::examples::fit
