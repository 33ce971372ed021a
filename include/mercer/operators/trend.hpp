// The part of a function that the kernel does not penalise: terms with unknown coefficients, or a known mean.
#pragma once

#include <mercer/core/checks.hpp>
#include <mercer/operators/user_function.hpp>
#include <type_traits>
#include <utility>

namespace mercer {

struct Trend {
  int degree = -1;                  ///< Of the polynomials with unknown coefficients; −1 for none.
  UserFunction terms = {};          ///< More terms with unknown coefficients.
  double mean = 0;                  ///< A known constant.
  UserFunction mean_function = {};  ///< A known function.

  static const Trend none;
  static const Trend constant;
  static const Trend linear;
  static const Trend quadratic;

  [[nodiscard]] static Trend polynomial(int degree) {
    require_at_least("Trend::polynomial", "degree", degree, 0);
    return {.degree = degree};
  }

  /// The terms that `function` returns for a point.
  template <class Function>
  [[nodiscard]] static Trend basis(Function function) {
    return {.terms = UserFunction(std::move(function))};
  }

  /// A prior mean: a number, or a function of the point.
  template <class Mean>
  [[nodiscard]] static Trend known(Mean value) {
    if constexpr (std::is_arithmetic_v<Mean>) {
      require_finite("Trend::known", "the mean", static_cast<double>(value));
      return {.mean = static_cast<double>(value)};
    } else {
      return {.mean_function = UserFunction(std::move(value))};
    }
  }

  [[nodiscard]] bool has_known_mean() const { return mean != 0 || mean_function; }
};

inline const Trend Trend::none{};
inline const Trend Trend::constant{.degree = 0};
inline const Trend Trend::linear{.degree = 1};
inline const Trend Trend::quadratic{.degree = 2};

}  // namespace mercer
