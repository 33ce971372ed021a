// The gradient of a likelihood through inducing points, taken in blocks of rows.
//
// Let V = K_XU L⁻ᵀ and Φ = [V H], D the rows' variances, w and Σ the posterior mean and covariance of the weights,
// c = D⁻¹(y − Φ w), and t_i the derivative of the value by k_ii − q_ii. With Σ and w cut to the columns of V,
//     ∂/∂K_XU = (D⁻¹Φ Σ − c wᵀ − 2 diag(t) V) L⁻¹,    ∂/∂K_UU = L⁻ᵀ (Vᵀdiag(t) V − ½ (I − Σ − w wᵀ)) L⁻¹.
// An evaluation costs about 5 n m² operations, 7 n m² for FITC, in the memory of a few m × m matrices for each thread.
#pragma once

#include <algorithm>
#include <mercer/selection/gram_gradient.hpp>
#include <mercer/solvers/weight_space/state.hpp>
#include <vector>

namespace mercer::detail {

/// The second pass over the rows, which finds the gradient of one fit.
template <class Scalar>
class LowRankGradient {
  using Remainder = weight_space::Remainder;

 public:
  LowRankGradient(const Trial<Scalar>& trial, const weight_space::Fitted<Scalar>& fitted, double scale)
      : trial_(trial),
        model_(fitted.state.model),
        system_(fitted.factor->system()),
        m_(model_.modes()),
        w_(fitted.state.coefficients),
        scale_(scale) {
    const weight_space::Factor<double>& factor = *fitted.factor;
    const Eigen::MatrixXd scales = system_.scale.asDiagonal();
    Sigma_ = system_.scale.asDiagonal() *
             factor.backward(weight_space::solve_again(factor, factor.forward(scales), 1e-8, "tune").X);
    // Unless the rows differ in t D, as for FITC, all that multiplies Φ is one matrix.
    folded_ = Sigma_.leftCols(m_);
    if (model_.remainder == Remainder::penalised) folded_.diagonal().array() -= 1;
    linalg::solve_rows<double>(factor_of_points(), linalg::Triangle::lower, folded_);
    point_weights_ = w_.topRows(m_) / scale;
    linalg::solve_columns<double>(factor_of_points(), linalg::Triangle::transposed, point_weights_);
  }

  void add_to(Evaluation& result, const Observations<Scalar>& data) const {
    const Index threads = thread_count(linalg::product_work(data.size(), m_, m_ + 100));
    std::vector<Part> parts(threads,
                            {.sum = {.kernel = result.kernel, .points = Eigen::MatrixXd::Zero(m_, data.dimension())},
                             .VtV = Eigen::MatrixXd::Zero(m_, m_)});
    for (const ObservedBlock<Scalar>& block : data.blocks()) {
      parallel_parts(block.size(), threads, [&](Index part, Index first, Index count) {
        for (Index start = first; start < first + count; start += height) {
          add_rows(block.segment(start, std::min(height, first + count - start)), parts[part]);
        }
      });
    }
    Part& total = parts[0];
    for (Index part = 1; part < threads; ++part) {
      total.sum.kernel += parts[part].sum.kernel;
      total.sum.noise += parts[part].sum.noise;
      total.sum.points += parts[part].sum.points;
      total.VtV += parts[part].VtV;
    }
    add_inducing_rows(total);

    result.kernel = total.sum.kernel;
    result.noise = total.sum.noise;
    // Pivoting has reordered the points, and dropped those that add nothing.
    const View<Scalar> U = model_.inducing->values().points();
    for (Index j = 0; j < m_ && trial_.points.size() > 0; ++j) {
      Index i = 0;
      while (trial_.points.row(i) != U.row(j)) ++i;
      result.points.row(i) = total.sum.points.row(j);
    }
  }

 private:
  static constexpr Index height = 384;

  struct Part {
    Evaluation sum = {};
    Eigen::MatrixXd VtV = {};  ///< Its lower triangle.
    Eigen::MatrixXd Phi = {};
    Eigen::MatrixXd G = {};
  };

  [[nodiscard]] const Eigen::MatrixXd& factor_of_points() const { return model_.inducing->factor(); }

  void add_rows(const ObservedBlock<Scalar>& block, Part& part) const {
    Eigen::MatrixXd& Phi = part.Phi;
    Eigen::MatrixXd& G = part.G;
    Phi.resize(block.size(), model_.unknowns());
    weight_space::fill_design(model_, block.functionals, Phi);
    const auto V = Phi.leftCols(m_);
    const Eigen::ArrayXd left = model_.inducing->remainder(block.functionals, V);
    Eigen::ArrayXd D(block.size());
    for (Index i = 0; i < D.size(); ++i) D(i) = block.noise_at(i, trial_.noise);
    if (model_.remainder == Remainder::noise) D += left;
    const Eigen::VectorXd c =
        (block.values.view().template cast<double>() - linalg::product<double>(Phi, w_)).array() / D;

    Eigen::ArrayXd by_noise = (D.inverse() - c.array().square() / scale_) / 2;
    Eigen::ArrayXd t = Eigen::ArrayXd::Zero(D.size());
    if (model_.remainder == Remainder::noise) {
      G = linalg::product<double>(Phi, Sigma_);
      t = by_noise -= linalg::row_dots<double>(G, Phi).array() / (2 * D.square());
      const Eigen::MatrixXd t_V = V.array().colwise() * t;
      linalg::add_lower_product<double>(part.VtV, 1, t_V.transpose(), V);
      G.leftCols(m_) -= (t_V.array().colwise() * (2 * D)).matrix();
      linalg::solve_rows<double>(factor_of_points(), linalg::Triangle::lower, G.leftCols(m_));
    } else {
      G.setZero(D.size(), m_);
      linalg::add_product<double>(G, 1, Phi, folded_);
    }
    if (model_.remainder == Remainder::penalised) {
      t = D.inverse() / 2;
      by_noise -= left * t / D;
    }
    const Eigen::VectorXd precision = D.inverse();
    for (Index j = 0; j < m_; ++j) G.col(j) = G.col(j).cwiseProduct(precision) - point_weights_(j) * c;

    contract(block.functionals, G.leftCols(m_).template cast<Scalar>(), 1, part.sum);
    if (model_.remainder != Remainder::ignored) {
      add_diagonal_gradient<Scalar>(trial_, block.functionals, t.matrix().template cast<Scalar>(), part.sum.kernel);
    }
    if (block.is_pooled()) part.sum.noise += trial_.noise * by_noise.sum();
  }

  /// Adds what comes from K_UU, and what the sums of the fit give more cheaply than the rows.
  void add_inducing_rows(Part& total) const {
    Eigen::MatrixXd& G = total.VtV;
    linalg::mirror_lower<double>(G);
    if (model_.remainder != Remainder::noise) {
      Eigen::MatrixXd normal = normal_matrix(system_.pooled, weight_space::Noise::pooled);
      if (system_.sums->totals.pooled_rows > 0) normal /= trial_.noise;
      total.sum.noise -= normal.cwiseProduct(Sigma_).sum() / 2;
      if (model_.remainder == Remainder::penalised) {
        G = (normal + normal_matrix(system_.own, weight_space::Noise::own)).topLeftCorner(m_, m_) / 2;
      }
    }
    G += (Sigma_.topLeftCorner(m_, m_) - Eigen::MatrixXd::Identity(m_, m_)) / 2;
    linalg::add_product<double>(G, 0.5 / scale_, w_.topRows(m_), w_.topRows(m_).transpose());
    linalg::solve_rows<double>(factor_of_points(), linalg::Triangle::lower, G);
    linalg::solve_columns<double>(factor_of_points(), linalg::Triangle::transposed, G);
    contract(model_.inducing->values(), G.template cast<Scalar>(), 2, total.sum);
  }

  /// ΦᵀWΦ over the rows of one kind, summed or kept.
  [[nodiscard]] Eigen::MatrixXd normal_matrix(const weight_space::NormalMatrix<double>& summed,
                                              weight_space::Noise kind) const {
    const Eigen::VectorXd unscale = system_.scale.cwiseInverse();
    Eigen::MatrixXd normal = summed.multiply(Eigen::MatrixXd::Identity(unscale.size(), unscale.size()));
    const Eigen::MatrixXd kept = system_.kept_columns(system_.sums->kept.where(kind));
    linalg::add_product<double>(normal, 1, kept, kept.transpose());
    return unscale.asDiagonal() * normal * unscale.asDiagonal();
  }

  /// For the derivative G by the Gram matrix of `rows` and the inducing points, which move `sides` of its arguments.
  void contract(const Functionals<Scalar>& rows, const ConstMatrixRef<Scalar>& G, double sides, Evaluation& sum) const {
    const Functionals<Scalar>& U = model_.inducing->values();
    add_gram_gradient<Scalar>(trial_, rows, U, G, sum.kernel);
    if (trial_.points.size() == 0) return;
    Eigen::MatrixXd pull = Eigen::MatrixXd::Zero(m_, U.dimension());
    trial_.kernel->add_point_gradient(rows, U, G, pull);
    sum.points += sides * pull;
  }

  const Trial<Scalar>& trial_;
  const weight_space::FeatureModel<Scalar>& model_;
  const weight_space::System<double>& system_;
  Index m_;
  const Eigen::MatrixXd& w_;
  double scale_;
  Eigen::MatrixXd Sigma_;
  Eigen::MatrixXd folded_;
  Eigen::MatrixXd point_weights_;  // L⁻ᵀw over the scale
};

}  // namespace mercer::detail
