// The whole search: several starts on a small subsample, the best on larger ones, and one run on all the data.
#pragma once

#include <algorithm>
#include <chrono>
#include <mercer/core/precompiled.hpp>
#include <mercer/estimators/plan.hpp>
#include <mercer/operators/merge_blocks.hpp>
#include <mercer/selection/exact_objective.hpp>
#include <mercer/tune/stage.hpp>
#include <mercer/tune/starts.hpp>
#include <mercer/tune/subsample.hpp>
#include <optional>
#include <utility>
#include <vector>

namespace mercer::detail {

template <class Scalar>
struct Found {
  Description kernel = {};
  std::optional<double> noise = {};  ///< The noise variance, or γ.
  Matrix<Scalar> points = {};
  TuneReport report = {};
};

template <class Scalar>
class Search {
  using Candidates = std::vector<Candidate<Scalar>>;

 public:
  Search(const Tunable<Scalar>& estimator, const Problem<Scalar>& problem, const TuneOptions& options,
         ObjectivePointer<Scalar> objective)
      : estimator_(estimator),
        problem_(problem),
        options_(options),
        space_(estimator, problem, options, objective->is_gaussian()),
        starts_(space_, problem.data),
        whole_(space_, std::move(objective), problem.data.size(), "tuning", options.progress) {}

  [[nodiscard]] Found<Scalar> run() {
    if (space_.scales().signal == 0) return found(uninformed());
    std::vector<Eigen::VectorXd> seeds = starts_.from_data(options_.warm_start ? 0 : options_.starts);
    seeds.push_back(starts_.current());
    const bool is_settled = seeds.size() == 1 || compare_on_subsamples(seeds);
    (void)whole_.objective().refresh(space_.trial(seeds[0]));
    Candidates candidates = evaluate(whole_, seeds);
    if (candidates.empty()) whole_.fail();
    if (!is_settled) improve(whole_, candidates);
    return found(finish(*std::min_element(candidates.begin(), candidates.end(), is_better)));
  }

 private:
  static constexpr double rough_tolerance = 1e-4;

  static bool is_better(const Candidate<Scalar>& a, const Candidate<Scalar>& b) { return a.score() < b.score(); }

  /// Each seed, or the nearest safer values at which the objective can be computed.
  Candidates evaluate(Stage<Scalar>& stage, const std::vector<Eigen::VectorXd>& seeds) const {
    Candidates candidates;
    for (Eigen::VectorXd values : seeds) {
      for (int attempt = 0; attempt < 30; ++attempt) {
        if (const std::optional<Candidate<Scalar>> candidate = stage.evaluate(values)) {
          candidates.push_back(*candidate);
          break;
        }
        const Eigen::VectorXd failed = std::exchange(values, starts_.safer(values));
        if (values == failed) break;
      }
    }
    return candidates;
  }

  /// Optimises each roughly, and keeps the best two distinct optima that more data could still rank either way.
  void improve(Stage<Scalar>& stage, Candidates& candidates) const {
    const auto effort = 40 + 4 * std::ssize(space_.moving());
    for (Candidate<Scalar>& candidate : candidates) {
      candidate = stage.descend(candidate, std::max(options_.tolerance, rough_tolerance), effort, curvature_);
    }
    std::stable_sort(candidates.begin(), candidates.end(), is_better);
    const auto rival = std::find_if(candidates.begin(), candidates.end(), [&](const Candidate<Scalar>& other) {
      return other.score() > candidates[0].score() + 20 * rough_tolerance * stage.rows();
    });
    const bool has_rival = rival != candidates.end() && rival->score() < candidates[0].score() + 8;
    if (has_rival) candidates[1] = *rival;
    candidates.resize(has_rival ? 2 : 1);
  }

  /// Replaces the seeds by the optima that they lead to. Returns true if that leaves no choice worth further work.
  bool compare_on_subsamples(std::vector<Eigen::VectorXd>& seeds) {
    const Eigen::VectorXd first = seeds.front();
    const Eigen::VectorXd current = seeds.back();
    int stages = 0;
    bool is_settled = false;
    bool keeps_current = false;
    for (const Index size : subsample_sizes()) {
      std::optional<Stage<Scalar>> stage =
          stage_of(subsample(problem_.data, size, space_.scales().deviation, options_.seed));
      if (!stage) continue;
      // The smallest subsample may not show the best optimum at all.
      if (stages == 1) seeds.push_back(first);
      (void)stage->objective().refresh(space_.trial(seeds[0]));
      Candidates candidates = evaluate(*stage, seeds);
      if (candidates.empty()) continue;
      improve(*stage, candidates);
      curvature_ = stage->curvature(candidates[0]);
      seeds.clear();
      for (const Candidate<Scalar>& candidate : candidates) seeds.push_back(candidate.values);
      // The current parameters may be the result of tuning on all the data, and must not be lost.
      const std::optional<Candidate<Scalar>> given = stage->evaluate(current);
      keeps_current = given && given->score() < candidates[0].score() + 10 + 2 * static_cast<double>(current.size());
      is_settled = candidates.size() == 1 || problem_.data.size() > 5 * size;
      subsample_evaluations_ += stage->evaluations();
      ++stages;
    }
    if (keeps_current) seeds.push_back(current);
    return is_settled;
  }

  /// Growing about threefold, for as long as a dense evaluation costs much less than one of the whole.
  [[nodiscard]] Indices subsample_sizes() const {
    const Index n = problem_.data.size();
    Index size = std::max<Index>(200, 4 * problem_.trend.size() + 10 * std::ssize(space_.moving()));
    if (2 * size > n) return {};
    const Index most = estimator_.own_objective                               ? std::min<Index>(300 + n / 80, 1800)
                       : problem_.kernel->features(problem_.data.dimension()) ? 600
                                                                              : 1800;
    Indices sizes = {size};
    while ((size = std::min({3 * size, n / 2, most})) > 3 * sizes.back() / 2) sizes.push_back(size);
    return sizes;
  }

  /// Unset if these rows are too few for the trend, or too many for the memory.
  std::optional<Stage<Scalar>> stage_of(const Observations<Scalar>& data) const {
    try {
      Problem<Scalar> part = problem_;
      part.data = data;
      part.trend = seen_trend("tune", part.trend, data.rows());
      part.settings.solver = Solver::automatic;
      return Stage<Scalar>(
          space_,
          whole_.objective().is_gaussian() ? exact_objective(part, options_.criterion) : estimator_.own_objective(part),
          data.size(), "comparing starts", options_.progress);
    } catch (const InvalidInput&) {
      return std::nullopt;
    } catch (const ResourceError&) {
      return std::nullopt;
    }
  }

  /// Optimises on all the data, again for as long as the objective's held choices or the bounds have fallen behind.
  Candidate<Scalar> finish(Candidate<Scalar> best) {
    for (int round = 0; round < 3; ++round) {
      const Eigen::VectorXd before = best.values;
      const double tolerance =
          options_.inducing_points ? std::max(options_.tolerance, rough_tolerance) : options_.tolerance;
      best = whole_.descend(best, tolerance, options_.max_evaluations, curvature_);
      double moved = 0;
      for (const Index p : space_.moving()) moved = std::max(moved, std::abs(std::log(best.values(p) / before(p))));
      const bool refreshed = whole_.objective().refresh(space_.trial(best.values));
      if (refreshed) reevaluate(best);
      if (moved < 0.3 || best.outcome == Outcome::evaluation_limit || (!refreshed && best.at_bounds.empty())) break;
    }
    if (!options_.inducing_points) return best;
    best.points = whole_.objective().inducing_points();
    if (best.points.size() == 0) {
      throw InvalidInput("tune: inducing_points is set, but ", estimator_.plan.estimator, " has none. Use Vfe.");
    }
    reevaluate(best);
    return whole_.descend(best, options_.tolerance, options_.max_evaluations, curvature_);
  }

  void reevaluate(Candidate<Scalar>& best) {
    std::optional<Candidate<Scalar>> again = whole_.evaluate(best.values, best.points);
    if (!again) whole_.fail();
    best.values = std::move(again->values);
    best.evaluation = std::move(again->evaluation);
  }

  /// The likelihood of data without spread grows without limit as the variances shrink, so nothing is chosen by it.
  Candidate<Scalar> uninformed() {
    Candidate<Scalar> result{.values = space_.list().values(), .outcome = Outcome::no_information};
    const Index noise = space_.list().noise();
    if (!space_.is_fixed(noise) && result.values(noise) == 0) {
      result.values(noise) = space_.noise_value(1e-3 * space_.prior_variance(result.values, true));
    }
    Trial<Scalar> trial = space_.trial(result.values);
    trial.free_scale = false;
    (void)whole_.objective().refresh(trial);
    if (options_.criterion == Criterion::likelihood) result.evaluation = whole_.objective().evaluate(trial);
    return result;
  }

  [[nodiscard]] Found<Scalar> found(const Candidate<Scalar>& best) const {
    const ParameterList& list = space_.list();
    TuneReport report{.converged = best.outcome == Outcome::converged,
                      .outcome = best.outcome,
                      .criterion = options_.criterion,
                      .log_likelihood = -best.score(),
                      .standard_error = best.evaluation.standard_error,
                      .parameters = list.named(best.values),
                      .evaluations = whole_.evaluations(),
                      .subsample_evaluations = subsample_evaluations_,
                      .rejected = whole_.rejected()};
    for (Index p = 0; p < std::ssize(report.parameters); ++p) report.parameters[p].fixed = space_.is_fixed(p);
    for (const Index p : best.at_bounds) {
      report.parameters[p].at_bound = true;
      report.at_bounds.push_back(list.name(p));
    }
    return {list.with_values(best.values),
            space_.is_fixed(list.noise()) ? estimator_.plan.noise : best.values(list.noise()), best.points, report};
  }

  const Tunable<Scalar>& estimator_;
  const Problem<Scalar>& problem_;
  const TuneOptions& options_;
  SearchSpace<Scalar> space_;
  Starts<Scalar> starts_;
  Stage<Scalar> whole_;
  Eigen::MatrixXd curvature_;  // on the last subsample, where it is cheap to find
  Index subsample_evaluations_ = 0;
};

template <class Scalar>
[[nodiscard]] Found<Scalar> search(const Tunable<Scalar>& estimator, const Observations<Scalar>& data,
                                   const TuneOptions& options) {
  const auto start = std::chrono::steady_clock::now();
  constexpr Index most_starts = 10'000;
  require_within("tune", "starts", options.starts, 0, most_starts);
  require_at_least("tune", "max_evaluations", options.max_evaluations, 1);
  require_positive("tune", "tolerance", options.tolerance);
  if (estimator.own_objective && options.criterion != Criterion::likelihood) {
    throw InvalidInput("tune: criterion is ", options.criterion, ", but ", estimator.plan.estimator,
                       " is tuned by its own likelihood. Leave the criterion unset, or use an exact estimator.");
  }
  Plan<Scalar> plan = estimator.plan;
  plan.settings.call = "tune";
  plan.settings.progress = {};
  plan.noise = plan.noise.value_or(1);
  const bool is_large = data.size() > 100000 * std::ssize(data.blocks());  // and so not worth copying
  const Problem<Scalar> problem = pose(plan, is_large ? data : merge_blocks(data));
  Found<Scalar> found = Search<Scalar>(estimator, problem, options,
                                       estimator.own_objective ? estimator.own_objective(problem)
                                                               : exact_objective(problem, options.criterion))
                            .run();
  found.report.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return found;
}
MERCER_PRECOMPILE(search);

}  // namespace mercer::detail
