// Vecchia's restricted likelihood and its gradient, from a weighted sample of its terms.
//
// A term is ½ (log d + r²/d), for the residual r = wᵀz of one row given its parents, with the variance d = wᵀK w. A
// change dK changes d by wᵀ dK w and r by −(K⁻¹z)ᵀ dK w, so each term weights the entries of dK by a matrix of rank
// one.
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <mercer/core/gather.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/core/random.hpp>
#include <mercer/selection/gram_gradient.hpp>
#include <mercer/selection/objective.hpp>
#include <mercer/solvers/vecchia/system.hpp>
#include <utility>
#include <vector>

namespace mercer {

namespace detail {

template <class Scalar>
class VecchiaObjective final : public Objective<Scalar> {
 public:
  VecchiaObjective(const Problem<Scalar>& problem, Index neighbours)
      : problem_(problem),
        neighbours_(std::min(neighbours, problem.data.size())),
        pooled_(problem.data.pooled_indicator()) {
    // The restricted likelihood is that in an orthonormal basis, and does not see the trend's share of the values.
    const Eigen::MatrixXd H = trend_matrix(problem.trend, problem.data.rows()).template cast<double>().transpose();
    const Eigen::MatrixXd basis = linalg::product<double>(orthonormaliser("tune", H, H), H);
    Eigen::MatrixXd y = problem.data.values().template cast<double>().transpose();
    linalg::add_product<double>(y, -1, linalg::product<double>(y, basis.transpose()), basis);
    columns_.resize(H.rows() + 1, H.cols());
    columns_ << basis, y;
  }

  /// Neighbours are kept unless the length scales have changed in their proportions.
  bool refresh(const Trial<Scalar>& trial) override {
    const Rows<Scalar> rows = problem_.data.rows();
    const Metric metric = metric_of(*trial.kernel, rows);
    if (lengths_.size() > 0) {
      const Eigen::ArrayXd ratios = metric.lengths.array() / lengths_.array();
      const Eigen::ArrayX<bool> counts = lengths_.array() < infinite;
      if (counts.select(ratios, 0).maxCoeff() < 1.2 * counts.select(ratios, infinite).minCoeff()) return false;
    }
    lengths_ = metric.lengths;
    const auto system = gram_system<Scalar>({trial.kernel, problem_.data, {}, {}, problem_.settings}, trial.noise);
    sequence_ = observed_sequence(ordered_places(*trial.kernel, metric, rows), rows, system->active);
    choose_terms();
    parents_ = linalg::nearest_predecessors(sequence_.points, terms_, neighbours_);
    return true;
  }

  [[nodiscard]] Evaluation evaluate(const Trial<Scalar>& trial) override {
    if (lengths_.size() == 0) refresh(trial);
    sequence_.noise = problem_.data.noise(trial.noise).template cast<double>();
    const Index p = problem_.trend.size();
    const auto count = std::ssize(terms_);
    const Index blocks = block_count(count, batch);

    // Each term's whitened columns, and what the gradient needs of its regression.
    Eigen::MatrixXd white(p + 1, count);
    Eigen::VectorXd variances(count);
    std::vector<Regression> kept(count);
    parallel_blocks(count, batch, regression_work(count, neighbours_), [&](Index start, Index size) {
      Neighbourhood<Scalar> near(*trial.kernel, sequence_, sequence_.rows, neighbours_);
      for (Index t = start; t < start + size; ++t) {
        variances(t) = regress(near, t, kept[t]);
        white.col(t) = kept[t].residuals * std::sqrt(shares_[t] / variances(t));
      }
    });
    const Eigen::MatrixXd terms = white.topRows(p);
    const Eigen::MatrixXd T = orthonormaliser("tune", terms, terms);
    const Eigen::MatrixXd M_inverse = linalg::product<double>(T.transpose(), T);
    Eigen::VectorXd mix(p + 1);  // of the columns, to the values less their trend
    mix << -M_inverse.lazyProduct(terms.lazyProduct(white.row(p).transpose()).eval()), 1;
    const Eigen::Map<const Eigen::VectorXd> shares(shares_.data(), count);
    Evaluation result = gaussian_evaluation(
        trial, mix.transpose().lazyProduct(white).squaredNorm(),
        shares.dot(variances.array().log().matrix()) - linalg::log_determinant<double>(T), sequence_.size() - p);

    std::vector<Evaluation> sums(blocks, {.kernel = result.kernel});
    parallel_blocks(count, batch, regression_work(count, neighbours_), [&](Index start, Index size) {
      Eigen::VectorXd slopes(p + 1);  // of the value, by the residual of each column
      for (Index t = start; t < start + size; ++t) {
        const Eigen::VectorXd& residuals = kept[t].residuals;
        slopes = mix.dot(residuals) / result.scale * mix;
        slopes.head(p) += M_inverse.lazyProduct(residuals.head(p));
        const double by_variance = (1 - slopes.dot(residuals) / variances(t)) / 2;
        const Eigen::VectorXd u = by_variance * kept[t].weights - kept[t].solved.lazyProduct(slopes);
        add_gradient(trial, kept[t], shares_[t] / variances(t) * u, sums[start / batch]);
      }
    });
    for (const Evaluation& sum : sums) {
      result.kernel += sum.kernel;
      result.noise += trial.noise * sum.noise;
    }
    return result;
  }

 private:
  static constexpr Index batch = 128;

  struct Regression {
    Indices members;
    Eigen::VectorXd weights;    ///< w.
    Eigen::VectorXd residuals;  ///< wᵀ times each column.
    Eigen::MatrixXd solved;     ///< K⁻¹ times each column, among the parents.
  };

  /// The early terms alone see the long range, so all of them count. Later, one at random stands for a run of terms,
  /// whose length grows with the position: about 10,000 in all.
  void choose_terms() {
    const Index n = sequence_.size();
    const Index stretch = std::max<Index>(2000, 100'000'000 / std::max<Index>(n, 1));
    Random random(problem_.settings.seed);
    terms_.clear();
    shares_.clear();
    for (Index start = 0, run = 1; start < n; start += run) {
      run = std::min(1 + start / stretch, n - start);
      terms_.push_back(start + random.below(run));
      shares_.push_back(static_cast<double>(run));
    }
  }

  /// Returns d.
  double regress(Neighbourhood<Scalar>& near, Index t, Regression& term) const {
    const double variance = near.regress(sequence_.order[terms_[t]], parents_of(parents_, t));
    if (!(variance > 16 * near.least_variance())) {
      throw NumericalError("tune: the Gram matrix is singular in this precision. Allow for noise, or use a rougher ",
                           "kernel.");
    }
    term.members = near.members();
    term.weights = near.weights().head(near.size());
    const Eigen::MatrixXd own = gather_columns(columns_, term.members);
    term.residuals = own.lazyProduct(term.weights);
    term.solved.resize(near.size(), own.rows());
    Eigen::VectorXd v = near.weights();
    for (Index j = 0; j < own.rows(); ++j) {
      v.head(near.size()) = own.row(j);
      near.solve(v);
      term.solved.col(j) = v.head(near.size());
    }
    return variance;
  }

  /// Adds Σ_ij u_i w_j dK_ij for each of the kernel's parameters, and for the noise variance.
  void add_gradient(const Trial<Scalar>& trial, const Regression& term, const Eigen::VectorXd& u,
                    Evaluation& sum) const {
    const Vector<Scalar> w = term.weights.template cast<Scalar>();
    const Matrix<Scalar> W = u.cast<Scalar>().lazyProduct(w.transpose());
    const Rows<Scalar> rows = sequence_.rows.select(term.members);
    add_gram_gradient<Scalar>(trial, rows, rows, W, sum.kernel);
    for (Index k = 0; k < w.size(); ++k) sum.noise += W(k, k) * pooled_(term.members[k]);
  }

  Problem<Scalar> problem_;
  Index neighbours_;
  Vector<Scalar> pooled_;
  Eigen::MatrixXd columns_;  // for each row, the trend's terms and then its value
  Eigen::VectorXd lengths_;  // at the last refresh
  Sequence<Scalar> sequence_;
  Indices terms_;
  std::vector<double> shares_;  // how many terms each stands for
  linalg::Parents parents_;
};

}  // namespace detail

template <class Scalar>
[[nodiscard]] ObjectivePointer<Scalar> vecchia_objective(const Problem<Scalar>& problem, Index neighbours) {
  check_vecchia(problem, neighbours);
  return std::make_unique<detail::VecchiaObjective<Scalar>>(problem, neighbours);
}
MERCER_PRECOMPILE(vecchia_objective);

}  // namespace mercer
