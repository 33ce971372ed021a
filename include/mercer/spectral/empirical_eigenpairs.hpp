// The leading eigenpairs of kernel(X, X) / N: from landmarks among the N points, or from all of them.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <mercer/core/gather.hpp>
#include <mercer/core/indices.hpp>
#include <mercer/core/memory.hpp>
#include <mercer/core/progress.hpp>
#include <mercer/core/random.hpp>
#include <mercer/kernels/features/inducing_features.hpp>
#include <mercer/linalg/leading_eigen.hpp>
#include <mercer/spectral/empirical_basis.hpp>
#include <optional>
#include <utility>

namespace mercer::detail {

/// Both ways find features F with F Fᵀ ≈ K, so that FᵀF / N has the eigenvalues.
template <class Scalar>
class EmpiricalEigenpairs {
 public:
  struct Approximation {
    EmpiricalState<Scalar> state;
    double missed = 0;  ///< An estimate of the most that the landmarks miss in any direction, beside an eigenvalue.
  };

  EmpiricalEigenpairs(KernelPointer<Scalar> kernel, Functionals<Scalar> points, Index rank, std::uint64_t seed,
                      ProgressCallback progress)
      : kernel_(std::move(kernel)),
        points_(std::move(points)),
        rank_(rank),
        seed_(seed),
        progress_(std::move(progress)) {}

  /// From at most `most` landmarks. A later call favours the points that this one misses.
  [[nodiscard]] Approximation from_landmarks(Index most) {
    const InducingPointer<Scalar> features = choose_landmarks(most);
    landmarks_ = features->values().points();
    Approximation result{state_of(summed_moments(*features), landmarks_)};
    EmpiricalState<Scalar>& state = result.state;
    const Index found = state.eigenvalues.size();
    const double least = found < rank_ ? floor_for(state.eigenvalues(0)) : state.eigenvalues(found - 1);
    // A point that is far from all others has an eigenvalue of its own, k / N.
    result.missed = most < points_.size() ? left_.maxCoeff() / count() / least : 0;
    // No eigenvalue is too low by more than the trace that the landmarks miss.
    if (features->size() == most && most < points_.size() && left_.mean() > 0.01 * least) {
      const Eigen::VectorXd shortfall = shortfalls(*features, state.coefficients);
      result.missed = std::max(result.missed, shortfall.cwiseQuotient(state.eigenvalues).maxCoeff());
      state.eigenvalues += shortfall;
      sort_modes(state);
    }
    linalg::solve_columns<double>(features->factor(), linalg::Triangle::transposed, state.coefficients);
    return result;
  }

  /// Each step costs a product with the whole Gram matrix. Unset if they do not converge.
  [[nodiscard]] std::optional<EmpiricalState<Scalar>> from_all_points() const {
    const Index width = std::min(linalg::subspace_width(rank_), points_.size());
    require_memory(call, "the subspace", 7 * matrix_bytes<double>(points_.size(), width), 0,
                   "Lower rank, or set landmarks for an approximation.");
    auto pairs = linalg::iterate_subspace<double>([&](const Eigen::MatrixXd& V) { return times_gram(points_, V); },
                                                  random_signs(points_.size(), width, seed_),
                                                  {rank_, 0.01, machine_epsilon<Scalar>, 2, 64, progress_});
    if (!pairs || !(pairs->values(0) > 0)) return std::nullopt;
    const Eigen::VectorXd scale = pairs->values.cwiseSqrt().cwiseInverse();
    const Eigen::MatrixXd F = pairs->products * scale.asDiagonal();
    EmpiricalState<Scalar> state = state_of(linalg::product<double>(F.transpose(), F) / count(), points_.points());
    state.coefficients =
        linalg::product<double>(pairs->vectors, Eigen::MatrixXd(scale.asDiagonal() * state.coefficients));
    return state;
  }

  static constexpr std::string_view call = "empirical_spectrum";

 private:
  [[nodiscard]] double count() const { return static_cast<double>(points_.size()); }

  /// The least eigenvalue to keep. Sums are in double, so in float the entries set it.
  [[nodiscard]] double floor_for(double largest) const {
    return std::max(count() * machine_epsilon<double>, 4 * machine_epsilon<Scalar>) * largest;
  }

  [[nodiscard]] Eigen::MatrixXd times_gram(const Functionals<Scalar>& points, const Eigen::MatrixXd& V) const {
    return gram_product<Scalar>(*kernel_, points, points, Matrix<Scalar>(V.cast<Scalar>())).template cast<double>();
  }

  [[nodiscard]] static Eigen::MatrixXd features_at(const InducingFeatures<Scalar>& features,
                                                   const Functionals<Scalar>& points) {
    Eigen::MatrixXd F(points.size(), features.size());
    features.fill(points, F);
    return F;
  }

  /// By random pivoting among the earlier landmarks and a sample of the points, drawn in proportion to what those miss.
  [[nodiscard]] InducingPointer<Scalar> choose_landmarks(Index most) const {
    const Index size = std::min(points_.size(), 8 * most);
    require_memory(call, "the factor", matrix_bytes<double>(size + 4 * most, most), 0, "Lower rank or landmarks.");
    Random random(seed_);
    Indices sample = random.subset(points_.size(), left_.size() > 0 ? points_.size() : size);
    const Index kept = size < points_.size() ? landmarks_.rows() : 0;
    if (kept > 0) {
      const Eigen::VectorXd keys =
          left_.array() / (0.5 / count() + random.matrix<double>(left_.size(), 1, &Random::uniform).array());
      std::stable_sort(sample.begin(), sample.end(), [&](Index i, Index j) { return keys(i) > keys(j); });
      sample.resize(size - kept);
    }
    Matrix<Scalar> candidates(size, points_.dimension());
    candidates.topRows(size - kept) = points_.select(sample).points();
    if (kept > 0) candidates.bottomRows(kept) = landmarks_;
    const InducingPointer<Scalar> features = inducing_features<Scalar>(kernel_, candidates,
                                                                       {.rank = most,
                                                                        .pivoting = linalg::Pivoting::random,
                                                                        .seed = seed_,
                                                                        .progress = progress_,
                                                                        .own_tolerance = 16 * machine_epsilon<Scalar>});
    if (features->size() == 0)
      throw InvalidInput(call, ": the kernel is 0 at the points. Give points where it is not.");
    return features;
  }

  /// FᵀF / N, streamed. Sets `left_`.
  [[nodiscard]] Eigen::MatrixXd summed_moments(const InducingFeatures<Scalar>& features) {
    constexpr Index block = 2048;
    Eigen::MatrixXd moments = Eigen::MatrixXd::Zero(features.size(), features.size());
    left_.resize(points_.size());
    for (Index start = 0; start < points_.size(); start += block) {
      report_progress(progress_, "summing", static_cast<double>(start) / count());
      const Functionals<Scalar> rows = points_.segment(start, std::min(block, points_.size() - start));
      const Eigen::MatrixXd F = features_at(features, rows);
      left_.segment(start, rows.size()) = features.remainder(rows, F);
      linalg::add_lower_product<double>(moments, 1 / count(), F.transpose(), F);
    }
    linalg::mirror_lower<double>(moments);
    return moments;
  }

  /// Its coefficients are as yet on the features.
  [[nodiscard]] EmpiricalState<Scalar> state_of(const Eigen::MatrixXd& moments, Matrix<Scalar> landmarks) const {
    const auto pairs = linalg::leading_eigen<double>(moments, rank_, progress_);
    const Index rank = std::min(rank_, (pairs.values.array() > floor_for(pairs.values.maxCoeff())).count());
    EmpiricalState<Scalar> state{kernel_, points_.points(), std::move(landmarks),
                                 pairs.vectors.rightCols(rank).rowwise().reverse(), pairs.values.tail(rank).reverse()};
    for (Index i = 0; i < rank; ++i) {
      Index largest = 0;  // fixes the sign
      state.coefficients.col(i).cwiseAbs().maxCoeff(&largest);
      state.coefficients.col(i) /= std::copysign(std::sqrt(state.eigenvalues(i)), state.coefficients(largest, i));
    }
    return state;
  }

  /// For each ψ, a column of `coefficients`, the share ψᵀ(K − F Fᵀ) ψ / N² of its Rayleigh quotient that the landmarks
  /// miss. Of many points it takes a sample.
  [[nodiscard]] Eigen::VectorXd shortfalls(const InducingFeatures<Scalar>& features,
                                           const Eigen::MatrixXd& coefficients) const {
    const Index size = std::min(points_.size(), std::max<Index>(8 * features.size(), 2048));
    const Indices chosen = Random(seed_, 1).subset(points_.size(), size);
    const Functionals<Scalar> sample = points_.select(chosen);
    const Eigen::MatrixXd F = features_at(features, sample);
    const Eigen::MatrixXd Psi = linalg::product<double>(F, coefficients);
    const Eigen::ArrayXd all = Psi.cwiseProduct(times_gram(sample, Psi)).colwise().sum() -
                               linalg::product<double>(F.transpose(), Psi).colwise().squaredNorm();
    const Eigen::ArrayXd diagonal = Psi.cwiseAbs2().transpose().lazyProduct(gather_rows<double>(left_, chosen));
    const auto m = static_cast<double>(size);
    return ((diagonal + (all - diagonal) * (count() - 1) / (m - 1)) / (m * count())).max(0);
  }

  static void sort_modes(EmpiricalState<Scalar>& state) {
    Indices order = index_range(state.eigenvalues.size());
    std::stable_sort(order.begin(), order.end(),
                     [&](Index i, Index j) { return state.eigenvalues(i) > state.eigenvalues(j); });
    state.eigenvalues = gather_rows<double>(state.eigenvalues, order);
    state.coefficients = gather_columns(state.coefficients, order);
  }

  KernelPointer<Scalar> kernel_;
  Functionals<Scalar> points_;
  Index rank_;
  std::uint64_t seed_;
  ProgressCallback progress_;
  Matrix<Scalar> landmarks_;  // the latest
  Eigen::VectorXd left_;      // k − q at each point, under those
};

}  // namespace mercer::detail
