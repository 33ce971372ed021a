// The posterior in function space, s = Σ c_i L_i k(·, x_i) + trend, for any way of inverting the Gram matrix.
#pragma once

#include <algorithm>
#include <memory>
#include <mercer/core/lazy.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/kernels/features/series.hpp>
#include <mercer/operators/merge_blocks.hpp>
#include <mercer/operators/trend_rank.hpp>
#include <mercer/operators/trend_values.hpp>
#include <mercer/solvers/gram/inverse.hpp>
#include <mercer/solvers/gram/pathwise.hpp>
#include <mercer/solvers/gram/solution.hpp>
#include <mercer/solvers/posterior.hpp>
#include <string>
#include <utility>

namespace mercer {

/// The posterior for `data`, whose rows are those of the inverse's system and whose pooled noise is `noise`.
template <class Scalar>
[[nodiscard]] PosteriorPointer<Scalar> gram_posterior(InversePointer<Scalar> inverse, Observations<Scalar> data,
                                                      double noise, const ProgressCallback& progress = {});

/// The diagonal of Z A⁻¹ Zᵀ, which maps y to c.
template <class Scalar>
[[nodiscard]] Vector<Scalar> weight_sensitivities(const GramInverse<Scalar>& inverse) {
  const GramSystem<Scalar>& system = inverse.system();
  Vector<Scalar> diagonal = Vector<Scalar>::Zero(system.size());
  scatter_rows<Scalar>(inverse.diagonal(), system.active, diagonal);
  const auto anchors = inverse.halves(system.contrasts.Lambda.transpose());
  scatter_rows<Scalar>(linalg::row_dots<Scalar>(anchors.left, anchors.right()), system.anchors, diagonal);
  return diagonal;
}

template <class Scalar>
class GramPosterior final : public Posterior<Scalar> {
 public:
  GramPosterior(InversePointer<Scalar> inverse, Observations<Scalar> data, Solution<Scalar> solution)
      : inverse_(std::move(inverse)), data_(std::move(data)), solution_(std::move(solution)) {}

  [[nodiscard]] const GramInverse<Scalar>& inverse() const { return *inverse_; }
  [[nodiscard]] const Solution<Scalar>& solution() const override { return solution_; }
  [[nodiscard]] const Observations<Scalar>* data() const override { return &data_; }

  [[nodiscard]] Vector<Scalar> mean(const Functionals<Scalar>& queries) const override {
    const auto& series = series_.get([&] { return as_series(); });
    Vector<Scalar> result = series ? (*series)(queries) : inverse_->explained(queries, solution_.weights);
    add_trend(solution_.trend, solution_.trend_weights, queries, result);
    return result;
  }

  /// The weight of each row in the mean at each query, a column a query.
  [[nodiscard]] Matrix<Scalar> cardinal_weights(const Functionals<Scalar>& queries) const {
    const Contrasts<Scalar> asked = system().contrasts_of(queries);
    Matrix<Scalar> R(system().contrasts.size(), queries.size());
    fill_contrast_gram(kernel(), system().contrasts, asked, R);
    Matrix<Scalar> weights = system().expand(inverse_->solve(R, {}).X);
    for (Index k = 0; k < asked.Lambda.cols(); ++k) weights.row(system().anchors[k]) += asked.Lambda.col(k).transpose();
    return weights;
  }

  [[nodiscard]] Vector<Scalar> variance(const Functionals<Scalar>& queries) const override {
    if (auto own = inverse_->variance(queries)) return *std::move(own);
    return by_blocks(queries, [&](Index start, Index size) {
      const Functionals<Scalar> block = queries.segment(start, size);
      const Seen seen = see(block);
      const Vector<Scalar> prior = paired_gram(kernel(), block, block);
      const Vector<Scalar> correction = paired_correction(seen.contrasts, seen.contrasts);
      const Vector<Scalar> explained = linalg::row_dots<Scalar>(seen.halves.left, seen.halves.right());
      const Vector<Scalar> terms = prior.cwiseAbs() + seen.contrasts.Lambda.cwiseAbs().rowwise().sum().cwiseProduct(
                                                          seen.contrasts.B.cwiseAbs().rowwise().sum());
      return clamp_variances<Scalar>(prior - correction - explained, terms, 100 * inverse_->accuracy());
    });
  }

  [[nodiscard]] Vector<Scalar> paired_covariance(const Functionals<Scalar>& a,
                                                 const Functionals<Scalar>& b) const override {
    return by_blocks(a, [&](Index start, Index size) -> Vector<Scalar> {
      const Seen left = see(a.segment(start, size));
      const Seen right = see(b.segment(start, size));
      return paired_gram(kernel(), a.segment(start, size), b.segment(start, size)) -
             paired_correction(left.contrasts, right.contrasts) -
             (linalg::row_dots<Scalar>(left.halves.left, right.halves.right()) +
              linalg::row_dots<Scalar>(left.halves.right(), right.halves.left)) /
                 2;
    });
  }

  [[nodiscard]] Matrix<Scalar> covariance(const Functionals<Scalar>& a, const Functionals<Scalar>& b) const override {
    const Seen left = see(a);
    const Seen other = &a == &b ? Seen{} : see(b);
    const Seen& right = &a == &b ? left : other;
    Matrix<Scalar> result(a.size(), b.size());
    fill_contrast_gram(kernel(), left.contrasts, right.contrasts, result);
    const auto add = &a == &b ? linalg::add_lower_product<Scalar> : linalg::add_product<Scalar>;
    const bool has_two_sides = left.halves.other.size() > 0;
    add(result, has_two_sides ? -0.5 : -1, left.halves.left, right.halves.right().transpose());
    if (has_two_sides) add(result, -0.5, left.halves.other, right.halves.left.transpose());
    if (&a == &b) linalg::mirror_lower<Scalar>(result);
    return result;
  }

  [[nodiscard]] Matrix<Scalar> deviations(const Functionals<Scalar>& queries, Index count,
                                          std::uint64_t seed) const override {
    // A covariance costs a solve a query, and then a factorisation.
    const Index few = inverse_->accuracy() > 0 ? 256 + 4 * count : linalg::most_stored_draws;
    if (queries.size() <= std::min(few, linalg::most_stored_draws))
      return Posterior<Scalar>::deviations(queries, count, seed);
    return pathwise_deviations(*inverse_, queries, count, seed,
                               variance(queries.select(Random(0).subset(queries.size(), 48))));
  }

  [[nodiscard]] Estimate log_marginal_likelihood() const override {
    require_full_rank("log_marginal_likelihood");
    return likelihood_.get([&] {
      Estimate log_determinant = inverse_->log_determinant();
      log_determinant.value -= system().log_basis_volume();
      return solution_.log_likelihood(log_determinant);
    });
  }

  [[nodiscard]] LeaveOneOut<Scalar> leave_one_out() const override {
    require_full_rank("leave_one_out");
    const Vector<Scalar> sensitivity = weight_sensitivities(*inverse_);
    // A row that is repeated, or that sees nothing, is known without it.
    Vector<Scalar> variance = (sensitivity.array() > 0).select(sensitivity.cwiseInverse(), Scalar(0));
    for (const Index anchor : system().anchors) {
      if (sensitivity(anchor) * std::pow(system().deviation(anchor), 2) > machine_epsilon<Scalar>) continue;
      throw InvalidInput("leave_one_out: without row ", anchor, " the other rows do not determine the trend. Lower ",
                         "its degree, or add points.");
    }
    for (const Duplicate& duplicate : system().duplicates) variance(duplicate.original) = 0;
    return {data_.values() - solution_.weights.cwiseProduct(variance), variance};
  }

  [[nodiscard]] PosteriorPointer<Scalar> refit(const Vector<Scalar>& y) const override {
    return gram_posterior<Scalar>(inverse_, data_.with_values(SharedMatrix<Scalar>(y)), solution_.noise);
  }

  [[nodiscard]] PosteriorPointer<Scalar> update(const Observations<Scalar>& more) const override {
    Problem<Scalar> problem{system().kernel, merge_blocks(data_ + more), solution_.noise, system().trend,
                            system().settings};
    bool extends = !needs_dropped_terms(problem.trend, more.rows());
    if (!extends) problem.trend = seen_trend("update", problem.trend, problem.data.rows());
    SystemPointer<Scalar> larger = gram_system(problem, solution_.noise, extends ? &system() : nullptr);
    if (extends && larger->leverage() > std::max(100.0, 2 * system().leverage())) {  // the old anchors no longer suit
      extends = false;
      larger = gram_system(problem, solution_.noise);
    }
    return gram_posterior<Scalar>(inverse_->for_system(larger, extends), std::move(problem.data), solution_.noise);
  }

 private:
  /// Queries, and what the data explain of them.
  struct Seen {
    Contrasts<Scalar> contrasts;
    typename GramInverse<Scalar>::Halves halves;
  };

  [[nodiscard]] const GramSystem<Scalar>& system() const { return inverse_->system(); }
  [[nodiscard]] const KernelNode<Scalar>& kernel() const { return *system().kernel; }

  /// If each entry of G is a sum over M features, Ψ_q (Λ Ψᵀc) costs M a query in place of n M. Otherwise null.
  [[nodiscard]] std::unique_ptr<const Series<Scalar>> as_series() const {
    const Index dimension = system().rows.dimension();
    const auto features = kernel().features(dimension);
    if (!features || kernel().entry_work(dimension) < static_cast<double>(features->size())) return nullptr;
    const Eigen::MatrixXd projections = project_on_features<Scalar>(*features, system().rows, solution_.weights);
    return std::make_unique<const Series<Scalar>>(features, features->eigenvalues().cwiseProduct(projections), 0);
  }

  [[nodiscard]] Seen see(const Functionals<Scalar>& queries) const {
    Contrasts<Scalar> contrasts = system().contrasts_of(queries);
    const Index copies = solution_.report.solver == Solver::dense ? 1 : 6;  // only a dense factor solves in place
    require_memory("covariance", "the matrix between the queries and the data",
                   matrix_bytes<Scalar>(queries.size(), copies * system().size()), 0, "Ask for it in blocks.");
    Matrix<Scalar> R(queries.size(), system().contrasts.size());
    if (queries.size() == 1) {  // one row is one column, and tiles vectorise down columns
      Eigen::Map<Matrix<Scalar>> column(R.data(), R.cols(), 1);
      fill_contrast_gram(kernel(), system().contrasts, contrasts, column);
    } else {
      fill_contrast_gram(kernel(), contrasts, system().contrasts, R);
    }
    return {std::move(contrasts), inverse_->halves(std::move(R))};
  }

  /// Joins compute(start, size) over blocks of the queries. All threads' blocks take at most a sixth of the factor.
  template <class Compute>
  [[nodiscard]] Vector<Scalar> by_blocks(const Functionals<Scalar>& queries, const Compute& compute) const {
    inverse_->prepare();
    const Index n = system().size();
    const double work = linalg::product_work(queries.size(), n, n + 100) / 2;
    // Tall blocks make faster products, so with a large factor all threads work on one block at a time.
    const bool shared = n >= 1500 && inverse_->accuracy() == 0;
    const Index threads = shared ? 1 : thread_count(work);
    const Index most = shared ? std::min<Index>(n / 6, 1008) : 96;
    const Index blocks = queries.size() < 48 ? 1 : block_count(queries.size(), most * threads) * threads;
    Vector<Scalar> result(queries.size());
    parallel_blocks(queries.size(), block_count(queries.size(), 24 * blocks) * 24, shared ? 0 : work,
                    [&](Index start, Index size) { result.segment(start, size) = compute(start, size); });
    return result;
  }

  void require_full_rank(std::string_view call) const {
    if (inverse_->rank() == system().contrasts.size()) return;
    throw NumericalError(call, ": the system's condition is too poor for it: the numerical rank is ",
                         solution_.report.rank, " of ", system().size(), ". Allow for some noise.");
  }

  InversePointer<Scalar> inverse_;
  Observations<Scalar> data_;
  Solution<Scalar> solution_;
  Lazy<Estimate> likelihood_;
  Lazy<std::unique_ptr<const Series<Scalar>>> series_;
};

template <class Scalar>
PosteriorPointer<Scalar> gram_posterior(InversePointer<Scalar> inverse, Observations<Scalar> data, double noise,
                                        const ProgressCallback& progress) {
  Solution<Scalar> solution = solve_gram_system(inverse, data.values(), progress);
  solution.noise = noise;
  solution.pooled_rows = data.pooled_size();
  solution.has_own_noise = data.has_own_noise();
  return std::make_shared<GramPosterior<Scalar>>(std::move(inverse), std::move(data), std::move(solution));
}
MERCER_PRECOMPILE(gram_posterior);

}  // namespace mercer
