// Fits a power law to a measured spectrum, or to any values against n.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <mercer/core/checks.hpp>
#include <optional>
#include <string_view>

namespace mercer::risk {

/// The places of the sorted spectrum to fit, counted from 1.
struct DecayOptions {
  std::optional<Index> first = {};  ///< By default the top few, which follow no power law, are left out.
  std::optional<Index> last = {};   ///< By default an eighth of the way down: a sample gets the rest wrong.
};

/// The i-th largest eigenvalue is about scale · i^−exponent.
struct DecayFit {
  double exponent = 0;
  double scale = 0;
  double misfit = 0;  ///< The root mean square error in the logarithm. It is large if the decay is not a power law.
  Index first = 0;
  Index last = 0;
};

namespace detail {

[[nodiscard]] inline double line_slope(const Eigen::ArrayXd& x, const Eigen::ArrayXd& y) {
  const Eigen::ArrayXd centred = x - x.mean();
  return (centred * (y - y.mean())).sum() / centred.square().sum();
}

template <DenseExpression T>
[[nodiscard]] Eigen::ArrayXd finite_column(std::string_view call, std::string_view name, const T& values, Index size) {
  require_column(call, name, values, size, "values");
  Eigen::ArrayXd column = values.template cast<double>();
  require_finite_entries(call, name, view_of(column));
  return column;
}

}  // namespace detail

/// The slope of the least-squares line of log y against log x.
template <DenseExpression X, DenseExpression Y>
[[nodiscard]] double log_slope(const X& x, const Y& y) {
  constexpr std::string_view call = "risk::log_slope";
  const Eigen::ArrayXd xs = detail::finite_column(call, "x", x, x.size());
  const Eigen::ArrayXd ys = detail::finite_column(call, "y", y, x.size());
  for (Index i = 0; i < xs.size(); ++i) {
    require_positive(call, join_text("x(", i, ")"), xs(i));
    require_positive(call, join_text("y(", i, ")"), ys(i));
  }
  if (xs.size() == 0 || xs.minCoeff() == xs.maxCoeff()) {
    throw InvalidInput(call, ": x must hold at least two different values.");
  }
  return detail::line_slope(xs.log(), ys.log());
}

/// Fits the eigenvalues, given in any order. The exponent is the `lambda` of a PowerLaw.
template <DenseExpression T>
[[nodiscard]] DecayFit fit_decay(const T& eigenvalues, const DecayOptions& options = {}) {
  constexpr std::string_view call = "risk::fit_decay";
  Eigen::ArrayXd sorted = detail::finite_column(call, "eigenvalues", eigenvalues, eigenvalues.size());
  std::sort(sorted.begin(), sorted.end(), std::greater());
  const Index positive = (sorted > 0).count();
  const Index last = options.last.value_or(std::min(positive, std::max<Index>(sorted.size() / 8, 32)));
  const Index first = options.first.value_or(std::max<Index>({1, last / 16, std::min<Index>(8, last / 4)}));
  if (first < 1 || first >= last || last > positive) {
    throw InvalidInput(call, ": first is ", first, " and last is ", last,
                       ", but a fit needs 1 <= first < last <= ", positive, ", the number of positive eigenvalues.");
  }
  const Index count = last - first + 1;
  const Eigen::ArrayXd x =
      Eigen::ArrayXd::LinSpaced(count, static_cast<double>(first), static_cast<double>(last)).log();
  const Eigen::ArrayXd y = sorted.segment(first - 1, count).log();
  const double exponent = -detail::line_slope(x, y);
  const Eigen::ArrayXd log_scale = y + exponent * x;
  return {.exponent = exponent,
          .scale = std::exp(log_scale.mean()),
          .misfit = std::sqrt((log_scale - log_scale.mean()).square().mean()),
          .first = first,
          .last = last};
}

}  // namespace mercer::risk
