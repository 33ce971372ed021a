// Minimises a cross-validation score over the noise variance.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <mercer/core/errors.hpp>
#include <mercer/core/types.hpp>
#include <numbers>
#include <string_view>
#include <vector>

namespace mercer {

namespace detail {

struct Probe {
  double x;  // log noise
  double score;
};

/// Parabolas through the bracket, with a plain cut whenever one side has become much the longer.
template <class MakeProbe>
double narrow_bracket(const MakeProbe& probe, Probe left, Probe middle, Probe right) {
  for (int step = 0; step < 30 && right.x - left.x > 0.025; ++step) {
    const double a = middle.x - left.x;
    const double b = right.x - middle.x;
    const double rise_a = left.score - middle.score;
    const double rise_b = right.score - middle.score;
    double move = (rise_a * b * b - rise_b * a * a) / (2 * (rise_a * b + rise_b * a));
    if (!(std::abs(move) > 0.01)) move = b > a ? 0.01 : -0.01;
    if (step % 4 == 3 && std::max(a, b) > 4 * std::min(a, b)) move = 0.2 * (b > a ? b : -a);
    const Probe next = probe(middle.x + move);
    if (next.score < middle.score) {
      (move > 0 ? left : right) = middle;
      middle = next;
    } else {
      (move > 0 ? right : left) = next;
    }
  }
  return middle.x;
}

}  // namespace detail

/// The noise in [lowest, highest] with the least score, to about 1%. The score may have several minima, so a scan by
/// decades comes first. It is infinite where the fit fails, and the scan ends there: less noise would fail too.
[[nodiscard]] inline double least_score_noise(std::string_view call, const std::function<double(double)>& score,
                                              double lowest, double highest) {
  using detail::Probe;
  const auto probe = [&](double x) {
    const double value = score(std::exp(x));
    return Probe{x, std::isnan(value) ? infinite : value};
  };
  std::vector<Probe> scan;
  std::size_t best = 0;
  const int decades = std::max(0, static_cast<int>(std::log10(highest / lowest)));
  for (int decade = 0; decade <= decades; ++decade) {
    scan.push_back(probe(std::log(highest) - decade * std::numbers::ln10));
    if (scan.back().score < scan[best].score) best = scan.size() - 1;
    if (scan.back().score == infinite) break;
  }
  if (scan[best].score == infinite) {
    throw InvalidInput(call, ": there are too few rows to choose gamma by cross-validation. Give gamma.");
  }
  if (best == 0 || best + 1 == scan.size() || scan[best + 1].score == infinite) return std::exp(scan[best].x);

  return std::exp(detail::narrow_bracket(probe, scan[best + 1], scan[best], scan[best - 1]));
}

}  // namespace mercer
