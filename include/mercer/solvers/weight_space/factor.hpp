// Coordinates in which the posterior precision A is the identity, or close to it, and the constraints are orthonormal.
//
// P = L Lᵀ is A on the "low" modes, those that the data say most about, and its diagonal on the rest. In the
// coordinates v = (Lᵀu, e) the precision is Ã = L⁻¹A L⁻ᵀ ⊕ I, and the constraints fix Qᵀv. If P is all of A, a solve is
// a projection; otherwise it is conjugate gradients, whose residual is then close to the error in posterior deviations.
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <mercer/core/gather.hpp>
#include <mercer/core/indices.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/linalg/pcg.hpp>
#include <mercer/solvers/weight_space/system.hpp>
#include <optional>
#include <utility>

namespace mercer::weight_space {

/// The unknowns u and e, and the constraints, are those of system.hpp. Vectors are the columns of a Block.
template <class Real>
class Factor {
  using Block = Matrix<Real>;

 public:
  /// Factors `low` of the modes, for the pooled variance `noise`.
  Factor(SystemPointer<Real> system, double noise, Index low, const ProgressCallback& progress)
      : system_(std::move(system)),
        noise_(noise),
        weight_(system_->pooled.empty() ? 0 : 1 / noise),
        pooled_mask_(system_->pooled_mask()),
        data_diagonal_(weight_ * system_->pooled.diagonal() + system_->own.diagonal()) {
    factor_sums(low, progress);
    factor_constraints(progress);
    if (is_exact()) take_back_lent_prior();
    estimate_amplification();
  }

  [[nodiscard]] const System<Real>& system() const { return *system_; }
  [[nodiscard]] const SystemPointer<Real>& system_pointer() const { return system_; }
  [[nodiscard]] double noise() const { return noise_; }

  /// The length of v: the unknowns u, then an error e for each kept noisy row.
  [[nodiscard]] Index size() const { return system_->size() + pooled_mask_.size(); }

  /// True if P is all of A, so that a solve needs no iteration.
  [[nodiscard]] bool is_exact() const { return !system_->has_sums() || std::ssize(low_) == system_->size(); }

  /// How many modes are factored.
  [[nodiscard]] Index low() const { return is_exact() ? system_->modes() : L_.rows() - system_->sums->trend_size(); }

  /// How many times a relative error in the sums can come back in the solution, if Ã is the identity.
  [[nodiscard]] double amplification() const { return amplification_; }

  /// An estimate from below of the condition number of the Gram matrix of the kept rows.
  [[nodiscard]] double kept_condition() const { return kept_condition_; }

  /// Gradients in u, or rows of Φ as columns, in the coordinates v.
  [[nodiscard]] Block forward(const Block& U) const {
    Block V(size(), U.cols());
    V.topRows(U.rows()) = inverse_root_.asDiagonal() * U;
    V.bottomRows(pooled_mask_.size()).setZero();
    scatter_rows<Real>(solve_low(gather_rows<Real>(U, low_), false), low_, V);
    return V;
  }

  /// The u of each column.
  [[nodiscard]] Block backward(const Block& V) const {
    Block U = inverse_root_.asDiagonal() * V.topRows(system_->size());
    scatter_rows<Real>(solve_low(gather_rows<Real>(V, low_), true), low_, U);
    return U;
  }

  /// The part that the constraints leave free.
  [[nodiscard]] Block project(Block V) const {
    linalg::project_out<Real>(Q_, V);
    return V;
  }

  /// (`pooled` K + `others` (Ã − K)) V, where K is the pooled rows' share of Ã.
  [[nodiscard]] Block multiply(const Block& V, double pooled = 1, double others = 1) const {
    const Block U = backward(V);
    Block AU = Block::Zero(U.rows(), U.cols());
    AU.topRows(system_->modes()) = others * U.topRows(system_->modes());
    if (pooled != 0 && !system_->pooled.empty()) AU += pooled * weight_ * system_->pooled.multiply(U);
    if (others != 0 && !system_->own.empty()) AU += others * system_->own.multiply(U);
    Block result = forward(AU);
    const Vector<Real> shares = others + (pooled - others) * pooled_mask_.array();
    result.bottomRows(shares.size()) = shares.asDiagonal() * V.bottomRows(shares.size());
    return result;
  }

  /// The right-hand side that goes with `multiply`.
  [[nodiscard]] Block right_side(double pooled = 1, double others = 1) const {
    Vector<Real> b = pooled * weight_ * system_->pooled.projection() + others * system_->own.projection();
    b.head(system_->modes()) -= others * system_->origin().head(system_->modes());
    return forward(b);
  }

  /// What the origin has taken from the right-hand side.
  [[nodiscard]] Block origin_side() const {
    const Block u = system_->origin();
    Block Au = weight_ * system_->pooled.multiply(u) + system_->own.multiply(u);
    Au.topRows(system_->modes()) += u.topRows(system_->modes());
    return forward(Au);
  }

  /// The sum of squared residuals of the pooled rows, over their variance.
  [[nodiscard]] double pooled_misfit(const Block& v) const {
    return weight_ * std::max(0.0, system_->pooled.squared_residual(backward(v))) +
           v.col(0).tail(pooled_mask_.size()).cwiseAbs2().dot(pooled_mask_);
  }

  /// For each column of values of all the kept rows, the shortest v that meets them.
  [[nodiscard]] Block meeting(const Block& values) const {
    Block targets = gather_rows<Real>(constraint_values(values), pivots_);
    linalg::solve_columns<Real>(R_, linalg::Triangle::lower, targets);
    return linalg::product<Real>(Q_, targets);
  }

  /// Throws if the noise is too small to tell rows apart whose values differ.
  void require_dropped_rows_met(const Block& v) const {
    if (dropped_.rows() == 0) return;
    const Block targets = constraint_values(system_->kept_values());
    const Block miss = linalg::product<Real>(dropped_, linalg::product<Real>(Q_.transpose(), v)) - targets;
    if (!(miss.norm() <= system_->miss_tolerance * targets.norm())) throw PoorCondition(system_->settings.call);
  }

  /// Ã as the constraints see it.
  [[nodiscard]] linalg::PcgSystem<Real> free_system() const {
    return {.multiply = [this](const Block& V) { return multiply(V); },
            .project = [this](const Block& V) { return project(V); }};
  }

  /// The covariance of v times B.
  [[nodiscard]] linalg::PcgResult<Real> solve(const Block& B, const linalg::PcgOptions& options) const {
    if (!is_exact()) return linalg::pcg<Real>(free_system(), B, options);
    return {.X = covariance_of_free(project(B)), .converged = true};
  }

  /// The same for an exact factor, and columns that are already projected.
  [[nodiscard]] Block covariance_of_free(Block V) const {
    linalg::add_product<Real>(V, 1, F_, linalg::product<Real>(F_.transpose(), V));
    return V;
  }

  /// For an exact factor, the covariance of v is I − QQᵀ + FFᵀ.
  [[nodiscard]] const Block& trend_spread() const { return F_; }

  /// log|P| + log|C P⁻¹Cᵀ + N| − log|N| for the kept rows C. If the factor is not exact, log|Ã| is still to be added.
  [[nodiscard]] double log_determinant() const {
    if (dropped_.rows() > 0) throw PoorCondition("log_marginal_likelihood");
    const double noise = pooled_mask_.sum() > 0 ? pooled_mask_.sum() * std::log(noise_) : 0;
    return linalg::log_determinant<Real>(L_) - 2 * inverse_root_.array().log().sum() + log_lent_ - noise +
           linalg::log_determinant<Real>(exact_triangle_) + linalg::log_determinant<Real>(R_);
  }

  /// About how long an iteration takes, in operations of a large matrix product, or would with `factored` modes. All
  /// but the products with the sums run at the speed of memory.
  [[nodiscard]] double iteration_work(std::optional<Index> factored = {}) const {
    const Index count = factored.value_or(L_.rows());
    return system_->pooled.product_work() + system_->own.product_work() +
           20 * static_cast<double>(2 * count * count + 4 * Q_.size() + 20 * size());
  }

 private:
  void factor_sums(Index low, const ProgressCallback& progress) {
    const System<Real>& system = *system_;
    Vector<Real> prior = Vector<Real>::Zero(system.size());
    prior.head(system.modes()).setOnes();
    for (const Index term : system.lent) prior(term) = 1;
    inverse_root_ = (prior + data_diagonal_).cwiseSqrt().cwiseInverse();
    if (!data_diagonal_.allFinite() || !inverse_root_.allFinite()) throw PoorCondition(system.settings.call);
    if (!system.has_sums()) return;

    low_ = index_range(system.modes());
    std::nth_element(low_.begin(), low_.begin() + low, low_.end(), [&](Index i, Index j) {
      return std::pair(-data_diagonal_(i), i) < std::pair(-data_diagonal_(j), j);
    });
    low_.resize(low);
    std::sort(low_.begin(), low_.end());
    for (Index term = system.modes(); term < system.size(); ++term) low_.push_back(term);

    // Nothing is written above the diagonal, so those pages never take up memory.
    const Index count = std::ssize(low_);
    const Vector<Real> scale = gather_rows<Real>(system.scale, low_);
    const auto for_columns = [&](const auto& change) {
      parallel_blocks(count, 32, 4 * static_cast<double>(L_.size()), [&](Index start, Index width) {
        for (Index j = start; j < start + width; ++j) change(j, L_.col(j).tail(count - j));
      });
    };
    L_.resize(count, count);
    for_columns([](Index, auto column) { column.setZero(); });
    system.pooled.add_unscaled_block(low_, weight_, L_);
    system.own.add_unscaled_block(low_, 1, L_);
    for_columns([&](Index j, auto column) {
      column.array() *= scale(j) * scale.tail(count - j).array();
      column(0) += prior(low_[j]);
    });
    if (!linalg::factor_cholesky<Real>(L_, 0, progress)) throw PoorCondition(system.settings.call);
    for (const Index i : low_) inverse_root_(i) = 1;
  }

  void factor_constraints(const ProgressCallback& progress) {
    const System<Real>& system = *system_;
    const Index exact = system.exact.rank();
    const Index noisy = pooled_mask_.size();
    exact_triangle_ = system.exact.triangle();
    Block W(size(), exact + noisy);
    W << forward(system.exact.Q), forward(system.kept_columns(system.noisy_rows));
    W.bottomRightCorner(noisy, noisy).diagonal() =
        (pooled_mask_.array() > 0).select(std::sqrt(noise_), 1 - pooled_mask_.array());
    linalg::PivotedQr<Real> factor;
    if (!system.has_sums() && noisy == 0) {
      factor = {std::move(W), Block::Identity(exact, exact), index_range(exact)};
    } else {
      factor = linalg::pivoted_qr(std::move(W), 32 * machine_epsilon<Real>, progress);
    }
    R_ = factor.triangle();
    for (const Block* triangle : {&exact_triangle_, &R_}) {
      if (triangle->size() == 0) continue;
      const double least = triangle->diagonal().cwiseQuotient(triangle->rowwise().norm()).minCoeff();
      kept_condition_ = std::max(kept_condition_, 1 / (least * least));
    }
    if (factor.rank() < exact + noisy) dropped_ = std::move(factor.L);
    Q_ = std::move(factor.Q);
    pivots_ = std::move(factor.pivots);
  }

  /// Ã is I − EEᵀ, with a column of E for each lent prior. Woodbury's identity inverts that.
  void take_back_lent_prior() {
    const Index count = std::ssize(system_->lent);
    Block E = Block::Zero(system_->size(), count);
    for (Index j = 0; j < count; ++j) E(system_->lent[j], j) = 1;
    F_ = project(forward(E));
    Block C = Block::Identity(count, count) - linalg::product<Real>(F_.transpose(), F_);
    if (!linalg::factor_cholesky<Real>(C, 1e-13)) throw PoorCondition(system_->settings.call);
    linalg::solve_rows<Real>(C, linalg::Triangle::transposed, F_);
    log_lent_ = linalg::log_determinant<Real>(C);
  }

  /// The power method on the covariance, scaled by the diagonal of the sums.
  void estimate_amplification() {
    if (!system_->has_sums()) return;
    const Vector<Real> root = data_diagonal_.cwiseSqrt();
    Block x = random_normal<Real>(root.size(), 1, 0).normalized();
    for (int step = 0; step < 3; ++step) {
      x = root.asDiagonal() * backward(project(forward(root.asDiagonal() * x)));
      amplification_ = std::max<double>(1, x.norm());
      x.normalize();
    }
  }

  /// The exact rows' values for their orthonormal combinations, then the noisy rows'.
  [[nodiscard]] Block constraint_values(const Block& values) const {
    Block exact = gather_rows<Real>(gather_rows<Real>(values, system_->exact_rows), system_->exact.pivots);
    linalg::solve_columns<Real>(exact_triangle_, linalg::Triangle::lower, exact);
    Block all(exact.rows() + pooled_mask_.size(), values.cols());
    all << exact, gather_rows<Real>(values, system_->noisy_rows);
    return all;
  }

  [[nodiscard]] Block solve_low(Block B, bool transposed) const {
    using linalg::Triangle;
    if (B.cols() < 32) {
      linalg::solve_columns<Real>(L_, transposed ? Triangle::transposed : Triangle::lower, B);
      return B;
    }
    Block rows = B.transpose();
    linalg::solve_rows<Real>(L_, transposed ? Triangle::lower : Triangle::transposed, rows);
    return rows.transpose();
  }

  SystemPointer<Real> system_;
  double noise_;
  double weight_;
  Vector<Real> pooled_mask_;
  Vector<Real> data_diagonal_;
  Indices low_;
  Block L_;
  Vector<Real> inverse_root_;  // of the diagonal of P; 1 on the low modes
  Block exact_triangle_;
  Block Q_;
  Block R_;  // lower: the constraints `pivots_` are R Qᵀ
  Indices pivots_;
  Block dropped_;  // all the constraints in terms of Q, if any was dropped
  Block F_;
  double log_lent_ = 0;
  double amplification_ = 1;
  double kept_condition_ = 1;
};

template <class Real>
using FactorPointer = std::shared_ptr<const Factor<Real>>;

}  // namespace mercer::weight_space
