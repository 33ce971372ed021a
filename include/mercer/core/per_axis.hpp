// A setting that is one number for all axes, or a number for each.
#pragma once

#include <concepts>
#include <mercer/core/errors.hpp>
#include <mercer/core/types.hpp>
#include <ostream>
#include <string_view>
#include <vector>

namespace mercer {

/// Built from a number, from braces, or from a std::vector or Eigen vector.
class PerAxis {
 public:
  PerAxis() = default;

  template <class Number>
  requires std::is_arithmetic_v<Number> PerAxis(Number value) : values_{static_cast<double>(value)} {}

  /// Braces may mix integers and reals, variables included.
  template <class... Numbers>
  requires(sizeof...(Numbers) > 1 && (std::is_arithmetic_v<Numbers> && ...)) PerAxis(Numbers... values)
      : values_{static_cast<double>(values)...} {}

  template <class Number>
  PerAxis(const std::vector<Number>& values) : values_(values.begin(), values.end()) {}

  template <DenseExpression T>
  PerAxis(const T& values) {
    // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): it evaluates an expression
    const typename T::PlainObject plain = values;
    values_.assign(plain.data(), plain.data() + plain.size());
  }

  /// How many numbers were given.
  [[nodiscard]] Index size() const { return std::ssize(values_); }
  [[nodiscard]] const std::vector<double>& values() const { return values_; }

  /// The number for an axis: the only one, if one was given.
  [[nodiscard]] double operator[](Index axis) const { return values_.at(size() == 1 ? 0 : axis); }

  /// Throws InvalidInput unless there is one number, or one for each of `dimension` axes.
  void require_dimension(std::string_view call, std::string_view name, Index dimension) const {
    if (size() != 1 && size() != dimension) {
      throw InvalidInput(call, ": ", name, " has ", size(), " entries, but the dimension is ", dimension,
                         ". Give one number, or one for each axis.");
    }
  }

  friend bool operator==(const PerAxis&, const PerAxis&) = default;

  friend std::ostream& operator<<(std::ostream& out, const PerAxis& numbers) {
    if (numbers.size() == 1) return out << numbers[0];
    out << '{';
    for (Index axis = 0; axis < numbers.size(); ++axis) out << (axis > 0 ? ", " : "") << numbers[axis];
    return out << '}';
  }

 private:
  std::vector<double> values_;
};

}  // namespace mercer
