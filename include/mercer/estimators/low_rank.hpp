// Three approximations by m inducing points, each in O(n m²) time and O(m²) memory. Q is K_XU K_UU⁻¹ K_UX.
#pragma once

#include <cstddef>
#include <cstdint>
#include <mercer/estimators/accumulator.hpp>
#include <mercer/estimators/estimator.hpp>
#include <mercer/solvers/low_rank.hpp>
#include <optional>
#include <string_view>
#include <utility>

namespace mercer {

struct LowRankOptions {
  std::optional<double> noise_variance = {};  ///< Needed unless every block has its own. `tune` finds it.
  Index rank = 500;                           ///< The most inducing points to choose.
  Points inducing_points = {};                ///< A row each. If given, none is chosen.
  Trend trend = {};
  /// Stops choosing once no k − q exceeds this share of the largest k. Unset: only at the numerical rank.
  std::optional<double> tolerance = {};
  std::size_t memory_limit = 0;  ///< In bytes. Zero is what the machine or its container has.
  std::uint64_t seed = 0;
  ProgressCallback progress = {};
};

template <Kernel K>
class LowRankEstimator : public Estimator<K, LowRankOptions> {
 public:
  using Scalar = typename K::Scalar;

  template <class Given>
  [[nodiscard]] Model<Scalar> fit(const Observations<Given>& data) const {
    return this->fit_by(data, [&](const Problem<Scalar>& problem) {
      const auto model = low_rank_model(inducing_for(problem), remainder_, problem.trend, problem.settings);
      return weight_space::solve_in_weight_space(model, problem.data, problem.noise);
    });
  }

  /// Sums to add chunks of data to. The inducing points must be given.
  [[nodiscard]] Accumulator<Scalar> accumulator() const {
    const Plan<Scalar>& plan = this->plan();
    const Points& points = this->options().inducing_points;
    if (points.size() == 0) {
      throw InvalidInput(plan.estimator,
                         "::accumulator: inducing_points must be given, as no chunk sees all the data. ",
                         "Fit a sample of the rows, and take its model's inducing_points().");
    }
    const auto inducing = given_inducing_points(plan.kernel.pointer(), points, plan.settings);
    return Accumulator<Scalar>({plan, low_rank_model(inducing, remainder_, {}, plan.settings), points.cols()});
  }

  [[nodiscard]] weight_space::Remainder remainder() const { return remainder_; }

  /// The inducing points that a fit would use.
  [[nodiscard]] InducingPointer<Scalar> inducing_for(const Problem<Scalar>& problem) const {
    const LowRankOptions& given = this->options();
    if (given.inducing_points.size() == 0) {
      return choose_inducing_points(problem.kernel, problem.data.rows(), given.rank, given.tolerance.value_or(0),
                                    problem.settings);
    }
    require_inducing_dimension(problem.settings.call, given.inducing_points.cols(), problem.data.dimension());
    return given_inducing_points(problem.kernel, given.inducing_points, problem.settings);
  }

 protected:
  LowRankEstimator(std::string_view name, K kernel, LowRankOptions options, weight_space::Remainder remainder)
      : Estimator<K, LowRankOptions>(name, std::move(kernel), std::move(options)), remainder_(remainder) {
    require_at_least(name, "rank", this->options().rank, 1);
  }

 private:
  weight_space::Remainder remainder_;
};

/// Subset of regressors: the Gaussian process with the kernel q. Its variance collapses far from the inducing points.
template <Kernel K>
class Nystrom : public LowRankEstimator<K> {
 public:
  explicit Nystrom(K kernel, LowRankOptions options = {})
      : LowRankEstimator<K>("Nystrom", std::move(kernel), std::move(options), weight_space::Remainder::ignored) {}
};

/// The fully independent training conditional (Snelson and Ghahramani): the data have the covariance Q + diag(K − Q) +
/// N.
template <Kernel K>
class Fitc : public LowRankEstimator<K> {
 public:
  explicit Fitc(K kernel, LowRankOptions options = {})
      : LowRankEstimator<K>("Fitc", std::move(kernel), std::move(options), weight_space::Remainder::noise) {}
};

/// Titsias's variational posterior: Nystrom's mean, with k − q added to its variance and trace(N⁻¹(K − Q)) / 2 taken
/// from its log likelihood, which makes that a lower bound.
template <Kernel K>
class Vfe : public LowRankEstimator<K> {
 public:
  explicit Vfe(K kernel, LowRankOptions options = {})
      : LowRankEstimator<K>("Vfe", std::move(kernel), std::move(options), weight_space::Remainder::penalised) {}
};

}  // namespace mercer
