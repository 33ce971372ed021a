// A subsample that shows a kernel both the whole extent of the data and their finest spacing.
#pragma once

#include <algorithm>
#include <cstdint>
#include <mercer/core/precompiled.hpp>
#include <mercer/core/random.hpp>
#include <mercer/operators/observations.hpp>
#include <utility>
#include <vector>

namespace mercer::detail {

/// About `count` rows, of which a small block gets more than its share. Two thirds are scattered. The rest lie in
/// clusters, without which whatever varies between the scattered rows would pass for noise. `unit` scales each axis.
template <class Scalar>
[[nodiscard]] Observations<Scalar> subsample(const Observations<Scalar>& data, Index count, const Eigen::ArrayXd& unit,
                                             std::uint64_t seed) {
  constexpr Index clusters = 4;
  constexpr Index most_candidates = 200000;
  const Index n = data.size();
  if (count >= n) return data;
  Random random(seed, count);
  const Rows<Scalar> all = data.rows();
  const Eigen::ArrayXXd centres = all.select(random.stratified(n, clusters)).points().template cast<double>();
  const Eigen::ArrayXd weight = (unit > 0).select(unit.inverse(), 0);
  const Index least = count / (4 * std::ssize(data.blocks()));

  return data.transformed([&](const ObservedBlock<Scalar>& block, Index start) {
    const Index share = count * (start + block.size()) / n - count * start / n;
    const Index quota = std::min(block.size(), std::max(share, least));
    const Index cluster_size = quota / (3 * clusters);
    Indices chosen = random.stratified(block.size(), quota - clusters * cluster_size);
    const Indices candidates = random.stratified(block.size(), cluster_size > 0 ? most_candidates : 0);
    const View<Scalar> X = block.functionals.points();
    std::vector<std::pair<float, Index>> nearest;  // in float, so that the points' units do not break ties
    for (Index k = 0; k < centres.rows() && cluster_size > 0; ++k) {
      nearest.clear();
      for (const Index row : candidates) {
        const auto offset = (X.row(row).template cast<double>().array() - centres.row(k)) * weight.transpose();
        nearest.emplace_back(static_cast<float>(offset.square().sum()), row);
      }
      std::nth_element(nearest.begin(), nearest.begin() + cluster_size, nearest.end());
      for (Index i = 0; i < cluster_size; ++i) chosen.push_back(nearest[i].second);
    }
    std::sort(chosen.begin(), chosen.end());
    chosen.erase(std::unique(chosen.begin(), chosen.end()), chosen.end());
    return block.select(chosen);
  });
}
MERCER_PRECOMPILE(subsample);

}  // namespace mercer::detail
