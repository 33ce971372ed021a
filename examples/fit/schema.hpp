// How the columns of a table become a model's points and values.
#pragma once

#include <algorithm>
#include <mercer/core/errors.hpp>
#include <mercer/spectral/sphere.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "support/table.hpp"

namespace mercer::examples::fit {

inline constexpr double earth_radius = 6371.0088;  // km

struct Input {
  std::string name = {};
  ColumnKind kind = ColumnKind::number;
  double lower = 0;  ///< The range of the data.
  double upper = 0;
  double median = 0;
  double unit = 1;   ///< The model sees the column over this.
  bool used = true;  ///< False for a constant column.
};

struct Schema {
  std::vector<Input> inputs = {};
  std::string target = {};
  std::string observed = "f";     ///< The operator whose value the target is.
  std::string noise_column = {};  ///< Of standard deviations, if there is one.
  bool log_target = false;
  double radius = 0;  ///< If positive, the first two inputs are a longitude and a latitude on such a sphere.

  [[nodiscard]] bool is_lonlat() const { return radius > 0; }

  [[nodiscard]] Names names() const {
    Names result;
    for (const Input& input : inputs) result.push_back(input.name);
    return result;
  }

  /// The places of the inputs that the model sees.
  [[nodiscard]] Indices used() const {
    Indices result;
    for (Index j = 0; j < std::ssize(inputs); ++j) {
      if (inputs[j].used) result.push_back(j);
    }
    return result;
  }

  [[nodiscard]] Index dimension() const { return std::ssize(used()) + (is_lonlat() ? 1 : 0); }

  [[nodiscard]] Index input_named(std::string_view what, std::string_view name) const {
    const Indices found = find_name(names(), name);
    if (found.empty()) throw InvalidInput(what, ": ", shown(name), " is not among the inputs ", shown(names()), ".");
    return found.front();
  }

  /// The coordinates of a point that stand for an input: three for a longitude or a latitude.
  [[nodiscard]] Indices axes_of(std::string_view what, std::string_view name) const {
    const Index j = input_named(what, name);
    if (is_lonlat() && j < 2) return {0, 1, 2};
    if (!inputs[j].used) throw InvalidInput(what, ": the input ", shown(name), " is constant. Leave it out.");
    const Indices all = used();
    return {std::find(all.begin(), all.end(), j) - all.begin() + (is_lonlat() ? 1 : 0)};
  }

  /// The points for a matrix whose first columns are the inputs.
  [[nodiscard]] Eigen::MatrixXd points(const Eigen::MatrixXd& columns) const {
    Eigen::MatrixXd X(columns.rows(), dimension());
    Index axis = is_lonlat() ? 1 : 0;
    for (const Index j : used()) X.col(axis++) = columns.col(j) / inputs[j].unit;
    if (is_lonlat()) X.leftCols(3) = radius * unit_vectors(columns.col(0), columns.col(1));
    return X;
  }

  /// Throws unless a table whose first columns are the inputs has them in the form that the data had.
  void check(std::string_view path, const Table& table) const {
    for (Index j = 0; j < std::ssize(inputs); ++j) {
      if (table.kind(j) == inputs[j].kind) continue;
      throw InvalidInput(path, ", column ", shown(inputs[j].name), ": this is ", name_of(table.kind(j)),
                         ", but in the data it is ", name_of(inputs[j].kind), ". Write both in one way.");
    }
    for (Index i = 0; is_lonlat() && i < table.rows(); ++i) {
      if (std::abs(table.values(i, 1)) <= 90 && std::abs(table.values(i, 0)) <= 720) continue;
      throw InvalidInput(path, ", line ", table.lines[i], ": ", table.values(i, 0), " and ", table.values(i, 1),
                         " are not a longitude and a latitude in degrees. With --lonlat, list those two first in ",
                         "--inputs, in that order.");
    }
  }
};

}  // namespace mercer::examples::fit
