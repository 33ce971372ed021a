// Guaranteed bounds on the bias and the variance at given points, with no unknown constants.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <map>
#include <mercer/core/parallel.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/risk/problem.hpp>
#include <mercer/risk/splitter.hpp>
#include <utility>
#include <vector>

namespace mercer::risk {

/// Never below the exact values. Infinite if the tail's Gram matrix is singular at every split.
struct RiskBounds {
  double bias = infinite;
  double variance = infinite;
  Index bias_k = 0;  ///< The smallest split that gives the bound.
  Index variance_k = 0;

  [[nodiscard]] double total() const { return bias + variance; }
};

namespace detail {

/// Branch and bound over the split. The extreme eigenvalues of the tail and the least of the head only fall as k
/// grows, so the two splits tried on either side of another say how small its bounds could be.
template <class Scalar>
class SplitSearch {
 public:
  SplitSearch(const Splitter<Scalar>& splitter, Index n, Index last) : splitter_(splitter), n_(n), last_(last) {}

  /// Tries up to two splits a round, one for each bound, until no other could be better or `rounds` are spent.
  RiskBounds run(Index rounds) && {
    for (Index round = 0; round < rounds; ++round) {
      const Indices chosen = choose();
      if (chosen.empty()) break;
      std::vector<Extremes> found(chosen.size());
      parallel_for(std::ssize(chosen), linalg::product_work(n_, n_, n_),
                   [&](Index i) { found[i] = splitter_.extremes(chosen[i]); });
      for (Index i = 0; i < std::ssize(chosen); ++i) {
        tried_.emplace(chosen[i], found[i]);
        const auto [bias, variance] = splitter_.bounds(chosen[i], found[i]);
        best_[0] = std::min(best_[0], {bias, chosen[i]});
        best_[1] = std::min(best_[1], {variance, chosen[i]});
      }
    }
    return {best_[0].first, best_[1].first, best_[0].second, best_[1].second};
  }

 private:
  /// A value and the split where it is met, ordered so that the smaller split wins a tie.
  using Candidate = std::pair<double, Index>;

  /// What the bias and variance bounds at an untried split cannot go below.
  [[nodiscard]] std::array<double, 2> hope(Index k) const {
    Extremes e{.tail_min = splitter_.tail_mean(k), .tail_max = splitter_.tail_mean(k), .h_min = splitter_.head_mean(k)};
    const auto after = tried_.upper_bound(k);
    if (after != tried_.end()) e.tail_max = std::max(e.tail_max, after->second.tail_max);
    if (after != tried_.begin()) {
      const auto& [before, known] = *std::prev(after);
      e.tail_min = std::min(e.tail_min, known.tail_min + splitter_.rounding(known.tail_max));
      if (before > 0) e.h_min = std::min(e.h_min, known.h_min + splitter_.rounding(known.h_max));
    }
    const auto [bias, variance] = splitter_.bounds(k, e);
    constexpr double margin = 1 - 1e-9;
    return {margin * bias, margin * variance};
  }

  /// For each bound, the median of the splits still worth trying in its most hopeful gap between tried ones.
  [[nodiscard]] Indices choose() const {
    std::array<std::vector<Candidate>, 2> gaps;
    std::array<std::vector<Candidate>, 2> open;
    for (Index k = 0; k <= last_ + 1; ++k) {
      const bool gap_ends = k > last_ || tried_.contains(k);
      const std::array<double, 2> least = gap_ends ? std::array{infinite, infinite} : hope(k);
      for (const int which : {0, 1}) {
        std::vector<Candidate>& splits = open[which];
        if (Candidate(least[which], k) < best_[which]) splits.emplace_back(least[which], k);
        if (!gap_ends || splits.empty()) continue;
        gaps[which].emplace_back(std::min_element(splits.begin(), splits.end())->first,
                                 splits[splits.size() / 2].second);
        splits.clear();
      }
    }
    for (auto& list : gaps) std::sort(list.begin(), list.end());
    Indices chosen;
    for (std::size_t place = 0; place < 2; ++place) {
      for (const auto& list : gaps) {
        if (place >= list.size() || chosen.size() == 2) continue;
        if (chosen.empty() || chosen[0] != list[place].second) chosen.push_back(list[place].second);
      }
    }
    return chosen;
  }

  const Splitter<Scalar>& splitter_;
  Index n_;
  Index last_;
  std::map<Index, Extremes> tried_;
  std::array<Candidate, 2> best_ = {Candidate(infinite, 0), Candidate(infinite, 0)};
};

template <class Scalar>
[[nodiscard]] RiskBounds least_bounds(const Modes& modes, const ConstMatrixRef<Scalar>& Psi) {
  const Index n = Psi.rows();
  const Index last = modes.last_split(n);
  const Splitter<Scalar> splitter("risk::bounds", modes, Psi, last);
  // A round costs O(n³). This many cover every split up to n = 256.
  const auto rounds = static_cast<Index>(257 * std::pow(256 / static_cast<double>(n), 3));
  return SplitSearch<Scalar>(splitter, n, last).run(std::max<Index>(rounds, 10));
}
MERCER_PRECOMPILE_DOUBLE(least_bounds);

}  // namespace detail

/// The least of `split`'s bounds over k = 0, ..., min(n, M − 1), each on its own. Every split gives valid bounds;
/// beyond 256 points only the most promising are tried. Costs O(n²M + n³).
template <class Scalar>
[[nodiscard]] RiskBounds bounds(const Problem<Scalar>& problem, const ConstMatrixRef<Scalar>& Psi) {
  return detail::least_bounds<double>(detail::modes_for("risk::bounds", problem, Psi), Psi.template cast<double>());
}

}  // namespace mercer::risk
