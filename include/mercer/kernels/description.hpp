// A kernel's name and parameters. Printing, tuning and saving all read this one list.
#pragma once

#include <algorithm>
#include <mercer/core/errors.hpp>
#include <mercer/core/per_axis.hpp>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

namespace mercer {

/// What a parameter measures, which tells `tune` its units and whether to move it.
enum class Role {
  length,      ///< In the units of the points.
  period,      ///< In the units of the points, with a likelihood that has many narrow peaks.
  variance,    ///< The kernel is proportional to it.
  shape,       ///< Without units.
  smoothness,  ///< Without units, and tuned only on request.
  structure,   ///< A degree, a mode count, a corner, a column: never tuned.
};

struct Field {
  std::string name = {};
  PerAxis value = {};
  Role role = Role::structure;
};

/// A tree: the parts of a sum or product, or the domain and decay of a spectral kernel, are descriptions too.
struct Description {
  std::string name = {};
  std::vector<Field> fields = {};
  std::vector<Description> parts = {};
  bool holds_function = false;  ///< True if a user's function is needed, besides the fields, to build it again.

  [[nodiscard]] const PerAxis& operator[](std::string_view field) const {
    const auto found = std::find_if(fields.begin(), fields.end(), [&](const Field& f) { return f.name == field; });
    if (found == fields.end()) throw InvalidInput(name, " has no parameter named ", field, ".");
    return found->value;
  }

  /// How many numbers can be tuned. Gradients list them in this order: each number of each field that is not
  /// structure, then those of each part.
  [[nodiscard]] Index parameter_count() const {
    Index count = 0;
    for (const Field& field : fields) count += field.role == Role::structure ? 0 : field.value.size();
    for (const Description& part : parts) count += part.parameter_count();
    return count;
  }

  /// Prints a formula, such as `(Matern(nu = 1.5, length_scale = 2, variance = 1) + Cubic())`.
  friend std::ostream& operator<<(std::ostream& out, const Description& description) {
    const bool infix = description.name == "+" || description.name == "*";
    const std::string between = infix ? " " + description.name + " " : ", ";
    out << (infix ? "" : description.name) << '(';
    std::string_view separator;
    for (const Description& part : description.parts) {
      out << separator << part;
      separator = between;
    }
    for (const Field& field : description.fields) {
      out << separator << field.name << " = " << field.value;
      separator = between;
    }
    return out << ')';
  }
};

namespace detail {

/// The length scale along each axis. Throws InvalidInput, in the kernel's name, if it has another number of them.
[[nodiscard]] inline Eigen::VectorXd lengths_by_axis(std::string_view kernel, const PerAxis& lengths, Index dimension) {
  lengths.require_dimension(kernel, "length_scale", dimension);
  Eigen::VectorXd all(dimension);
  for (Index axis = 0; axis < dimension; ++axis) all(axis) = lengths[axis];
  return all;
}

}  // namespace detail

}  // namespace mercer
