// Products with the features of many rows, which are never all stored.
#pragma once

#include <algorithm>
#include <cmath>
#include <mercer/core/parallel.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/kernels/features/feature_source.hpp>
#include <mercer/linalg/products.hpp>
#include <mercer/operators/rows.hpp>
#include <utility>

namespace mercer {

/// The tolerance at which a fast transform is as good as explicit features.
inline constexpr double finest_transform_tolerance = 1e-14;

/// How many rows of explicit features to work on at a time: enough for fast products, few enough for the cache.
[[nodiscard]] constexpr Index feature_block_rows(Index modes) {
  return modes > 8192 ? std::max<Index>(8, (Index{1} << 22) / modes) / 8 * 8
                      : std::clamp<Index>((Index{1} << 17) / modes, 480, 4096) / 48 * 48;
}

/// Ψ C, by the fast transform to a relative `tolerance` where that is the cheaper.
template <class Scalar>
[[nodiscard]] Matrix<Scalar> evaluate_features(const FeatureSource<Scalar>& features, const Functionals<Scalar>& rows,
                                               const Eigen::MatrixXd& C, double tolerance) {
  if (auto direct = features.evaluate_directly(rows, C)) return *std::move(direct);
  const Index modes = features.size();
  // The transform costs an FFT, and a window of some 6ᵈ to 16ᵈ nodes a row.
  if (rows.size() >= 256 && static_cast<double>(modes) >= 4 * std::pow(6, rows.dimension()) &&
      features.has_fast_transform(rows)) {
    return features.fast_evaluate(rows, C, std::max(tolerance, finest_transform_tolerance));
  }
  Matrix<Scalar> result(rows.size(), C.cols());
  const double work = linalg::product_work(rows.size(), modes, C.cols() + 8);
  parallel_blocks(rows.size(), feature_block_rows(4 * modes), work, [&](Index start, Index size) {
    Eigen::MatrixXd Psi(size, modes);
    features.fill(rows.segment(start, size), Psi);
    result.middleRows(start, size) = linalg::product<double>(Psi, C).template cast<Scalar>();
  });
  return result;
}
MERCER_PRECOMPILE(evaluate_features);

/// Ψᵀc, from explicit features.
template <class Scalar>
[[nodiscard]] Eigen::MatrixXd project_on_features(const FeatureSource<Scalar>& features, const Rows<Scalar>& rows,
                                                  const Vector<Scalar>& c) {
  Eigen::MatrixXd sum = Eigen::MatrixXd::Zero(features.size(), 1);
  const Eigen::VectorXd weights = c.template cast<double>();
  const Index block = feature_block_rows(4 * features.size());
  Eigen::MatrixXd Psi;
  for (Index first = 0; first < rows.size(); first += block) {
    for (const auto& [start, part] : rows.segment(first, block)) {
      Psi.resize(part.size(), features.size());
      features.fill(part, Psi);
      linalg::add_product<double>(sum, 1, Psi.transpose(), weights.segment(first + start, part.size()));
    }
  }
  return sum;
}
MERCER_PRECOMPILE(project_on_features);

}  // namespace mercer
