// Divides the modes into a head and a tail at any k, and bounds the risk from the eigenvalues of the two parts.
#pragma once

#include <algorithm>
#include <cmath>
#include <mercer/core/memory.hpp>
#include <mercer/linalg/products.hpp>
#include <mercer/linalg/symmetric_eigen.hpp>
#include <mercer/risk/problem.hpp>
#include <string_view>
#include <utility>

namespace mercer::risk::detail {

/// The extreme eigenvalues of K_T = Ψ_T S_T Ψ_Tᵀ and of G = Ψ_Hᵀ Ψ_H.
struct Extremes {
  double tail_min = 0;
  double tail_max = 0;
  double h_min = 0;
  double h_max = 0;
};

/// Serves the splits k = 0, ..., last, each in O(n³), after O(n²M) once.
template <class Scalar>
class Splitter {
 public:
  Splitter(std::string_view call, Modes unsorted, const ConstMatrixRef<Scalar>& Psi, Index last)
      : modes_(std::move(unsorted)), order_(modes_.sort()), n_(Psi.rows()), last_(last) {
    require_memory(call, "Psi", matrix_bytes<Scalar>(Psi.cols() + 8 * std::max(n_, last), n_), 0,
                   "Use fewer points or modes.");
    head_.resize(n_, last);
    for (Index i = 0; i < last; ++i) head_.col(i) = Psi.col(order_[i]);
    head_gram_.setZero(std::min(last, n_), std::min(last, n_));
    const auto within_rank = head_.leftCols(head_gram_.cols());
    linalg::add_lower_product<Scalar>(head_gram_, 1, within_rank.transpose(), within_rank);

    // Every tail is built by adding modes, from the smallest up: taking the head from the whole would cancel.
    const Index count = modes_.size();
    Eigen::ArrayXd squares(count);
    Vector<Scalar> missed = Vector<Scalar>::Zero(n_);
    missed_norm_.resize(last + 1);
    far_tail_.setZero(n_, n_);
    constexpr Index block = 768;
    Matrix<Scalar> scaled(n_, std::min(block, count - last));
    for (Index i = count - 1, filled = 0; i >= 0; --i) {
      const auto psi = Psi.col(order_[i]);
      squares(i) = psi.squaredNorm();
      missed += modes_.g(i) * psi;
      if (i <= last) missed_norm_(i) = missed.norm();
      if (i < last) continue;
      scaled.col(filled++) = std::sqrt(modes_.s(i)) * psi;
      if (filled == block || i == last) add_squares(far_tail_, scaled.leftCols(std::exchange(filled, 0)));
    }
    trace_ = tail_sums(modes_.s * squares);
    tail_noise_ = tail_sums(modes_.w * modes_.s * modes_.s * squares);
    tail_target_ = tail_sums(modes_.w * modes_.g.square());
    tau_ = modes_.w * modes_.s;
    for (Index i = count - 2; i >= 0; --i) tau_(i) = std::max(tau_(i), tau_(i + 1));
  }

  [[nodiscard]] const Modes& modes() const { return modes_; }
  [[nodiscard]] const Indices& order() const { return order_; }
  [[nodiscard]] double shift() const { return static_cast<double>(n_) * modes_.gamma; }

  /// The mean eigenvalue of K_T.
  [[nodiscard]] double tail_mean(Index k) const { return trace_(k) / static_cast<double>(n_); }

  /// The mean eigenvalue of G, for k ≤ n.
  [[nodiscard]] double head_mean(Index k) const { return k > 0 ? head_gram_.diagonal().head(k).mean() : 0; }

  /// The eigenvalues of K_T, increasing.
  [[nodiscard]] Vector<Scalar> tail_eigenvalues(Index k) const {
    Matrix<Scalar> K = far_tail_;
    const Vector<Scalar> root_s = modes_.s.segment(k, last_ - k).sqrt();
    add_squares(K, head_.rightCols(last_ - k) * root_s.asDiagonal());
    return eigenvalues(K);
  }

  [[nodiscard]] Extremes extremes(Index k) const {
    const Vector<Scalar> tail = tail_eigenvalues(k);
    if (k == 0) return {tail(0), tail(n_ - 1), 0, 0};
    if (k <= n_) {
      const Vector<Scalar> head = eigenvalues(head_gram_.topLeftCorner(k, k));
      return {tail(0), tail(n_ - 1), head(0), head(k - 1)};
    }
    // G is singular, and shares its other eigenvalues with Ψ_H Ψ_Hᵀ.
    Matrix<Scalar> outer = Matrix<Scalar>::Zero(n_, n_);
    add_squares(outer, head_.leftCols(k));
    return {tail(0), tail(n_ - 1), 0, eigenvalues(outer)(n_ - 1)};
  }

  /// What rounding can do to an eigenvalue of an n × n matrix whose largest is given.
  [[nodiscard]] double rounding(double largest) const {
    return static_cast<double>(n_) * machine_epsilon<Scalar> * largest;
  }

  [[nodiscard]] bool singular(const Extremes& e) const {
    return e.tail_min + shift() <= rounding(e.tail_max + shift());
  }

  /// The bounds on the bias and on the variance. They fall as tail_min and h_min rise, and as tail_max falls.
  [[nodiscard]] std::pair<double, double> bounds(Index k, const Extremes& e) const {
    if (singular(e)) return {infinite, infinite};
    const double m_min = e.tail_min + shift();
    const double m_max = e.tail_max + shift();
    double head_noise = 0;
    double nu = 0;
    double head_target = 0;
    for (Index i = 0; i < k; ++i) {
      const double d = 1 / (1 / modes_.s(i) + e.h_min / m_max);
      head_noise += modes_.w(i) * d;
      nu = std::max(nu, modes_.w(i) * d);
      head_target += square(std::sqrt(d) * modes_.g(i) / modes_.s(i));
    }
    const double E = missed_norm_(k) / std::sqrt(m_min) + std::sqrt(head_target);
    const double bias = nu * E * E + square(std::sqrt(tau_(k)) * E + std::sqrt(tail_target_(k)));
    const double variance = modes_.noise_variance * (head_noise + tail_noise_(k) / m_min) / m_min;
    // 0 · ∞ after an overflow bounds nothing.
    return {std::isnan(bias) ? infinite : bias, std::isnan(variance) ? infinite : variance};
  }

 private:
  static void add_squares(Matrix<Scalar>& sum, const ConstMatrixRef<Scalar>& columns) {
    linalg::add_lower_product<Scalar>(sum, 1, columns, columns.transpose());
  }

  static Vector<Scalar> eigenvalues(const Matrix<Scalar>& semidefinite) {
    return linalg::symmetric_eigen<Scalar>(semidefinite, false).values.cwiseMax(Scalar(0));
  }

  Modes modes_;
  Indices order_;
  Index n_;
  Index last_;
  Matrix<Scalar> head_;       // Ψ_H at the last split
  Matrix<Scalar> head_gram_;  // G there, for up to n modes
  Matrix<Scalar> far_tail_;   // K_T there
  // By split:
  Eigen::ArrayXd trace_;        // trace K_T
  Eigen::ArrayXd missed_norm_;  // ‖Ψ_T g_T‖
  Eigen::ArrayXd tail_noise_;   // Σ_T w s² ‖Ψ_i‖²
  Eigen::ArrayXd tail_target_;  // Σ_T w g²
  Eigen::ArrayXd tau_;          // max_T w s
};

}  // namespace mercer::risk::detail
