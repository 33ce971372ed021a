// Tunes and fits the estimator that a method names.
#pragma once

#include <algorithm>
#include <cmath>
#include <exception>
#include <mercer/sparse.hpp>
#include <mercer/tune.hpp>
#include <optional>
#include <string>
#include <utility>

#include "fit/method.hpp"
#include "support/progress_line.hpp"

namespace mercer::examples::fit {

struct Learnt {
  KernelChoice choice;
  std::optional<double> noise = {};       ///< The variance of rows with none of their own, or a ridge's γ.
  std::optional<TuneReport> report = {};  ///< Unset if everything was given.
};

class Learner {
 public:
  Learner(const Request& request, Method method) : request_(request), method_(std::move(method)) {}

  /// Of the method's kernels, the best by Schwarz's criterion: the log likelihood less ½ log n for each parameter.
  [[nodiscard]] Learnt best_kernel(const Training& training, const Scales& scales) {
    std::optional<Learnt> best;
    double best_score = -infinite;
    std::exception_ptr failure;
    for (const std::string& formula : method_.kernels) {
      try {
        Learnt learnt = tuned({kernel_from(formula, training.schema, scales), request_.gamma}, training.data);
        if (!learnt.report || learnt.report->outcome == Outcome::no_information) return learnt;
        const Parameters& all = learnt.report->parameters;
        const auto count = std::count_if(all.begin(), all.end(), [](const Parameter& p) { return !p.fixed; });
        const double score = learnt.report->log_likelihood - std::log(training.data.size()) * count / 2;
        if (best && score <= best_score) continue;
        best = learnt;
        best_score = score;
      } catch (const NumericalError&) {
        failure = std::current_exception();
      }
    }
    if (!best) std::rethrow_exception(failure);
    return *best;
  }

  /// A start that has been tuned before is only refined.
  [[nodiscard]] Learnt tuned(Learnt start, const Observations<double>& data) {
    TuneOptions options{.fixed = start.choice.held,
                        .bounds = start.choice.bounds,
                        .smoothness = start.choice.learns_smoothness,
                        .warm_start = start.report.has_value(),
                        .seed = request_.seed,
                        .progress = line_.callback()};
    if (request_.gamma) options.fixed.emplace_back("gamma");
    with_estimator(method_.tuner, start, [&](const auto& estimator) {
      if (!has_unknowns(parameters(estimator), options.fixed, data)) return;
      auto result = tune(estimator, tuning_sample(data), options);
      start.choice.kernel = result.estimator.kernel();
      start.noise = result.estimator.plan().noise;
      start.report = std::move(result.report);
    });
    // The noise of a ridge is n γ, whatever the number of rows.
    if (method_.estimator == "ridge" && start.noise && !request_.gamma && data.pooled_size() > 0) {
      *start.noise *= static_cast<double>(tuning_sample(data).pooled_size()) / static_cast<double>(data.pooled_size());
    }
    line_.clear();
    return start;
  }

  [[nodiscard]] Model<double> fit(const Learnt& learnt, const Observations<double>& data) {
    Model<double> model;
    with_estimator(method_.estimator, learnt, [&](const auto& estimator) { model = estimator.fit(data); });
    line_.clear();
    return model;
  }

 private:
  [[nodiscard]] bool has_unknowns(const Parameters& all, const Names& held, const Observations<double>& data) const {
    const bool is_penalised = method_.estimator == "ridge" || method_.estimator == "interpolate";
    const auto is_variance = [](const std::string& name) { return name == "variance" || name.ends_with(".variance"); };
    Index count = std::ssize(all);
    Index variances = 0;
    for (const Parameter& parameter : all) {
      const std::string name = parameter.name.substr(0, parameter.name.find('['));
      const auto picks = [&](const std::string& other) { return other == name || other.ends_with('.' + name); };
      const bool is_idle = (name == "gamma" || name == "noise_variance") && data.pooled_size() == 0;
      if (is_idle || std::any_of(held.begin(), held.end(), picks)) {
        --count;
      } else if (is_variance(name)) {
        ++variances;
      }
    }
    // A penalised estimator takes its scale from the data.
    return count > (is_penalised && variances > 0 && !data.has_own_noise() ? 1 : 0);
  }

  [[nodiscard]] Observations<double> tuning_sample(const Observations<double>& data) const {
    if (method_.tuning_rows == 0) return data;
    Random random(request_.seed);
    return data.transformed([&](const ObservedBlock<double>& block, Index) {
      Indices rows = random.subset(block.size(), std::min(block.size(), method_.tuning_rows));
      std::sort(rows.begin(), rows.end());
      return block.select(rows);
    });
  }

  /// The options of any estimator, from those that it has.
  template <class Options>
  Options options_for(const Learnt& learnt) {
    Options options;
    options.trend = method_.trend;
    options.progress = line_.callback();
    if constexpr (requires { options.noise_variance; }) options.noise_variance = learnt.noise;
    if constexpr (requires { options.gamma; }) options.gamma = learnt.noise;
    if constexpr (requires { options.neighbours; }) options.neighbours = method_.neighbours;
    if constexpr (requires { options.rank; }) options.rank = method_.rank;
    if constexpr (requires { options.solver; }) options.solver = request_.solver;
    if constexpr (requires { options.tolerance; }) options.tolerance = request_.tolerance;
    if constexpr (requires { options.seed; }) options.seed = request_.seed;
    return options;
  }

  template <class Use>
  void with_estimator(const std::string& name, const Learnt& learnt, const Use& use) {
    const Covariance& kernel = learnt.choice.kernel;
    if (name == "ridge") return use(SobolevRidge(kernel, options_for<SobolevRidgeOptions>(learnt)));
    if (name == "interpolate") return use(MinNormInterpolator(kernel, options_for<MinNormInterpolatorOptions>(learnt)));
    if (name == "vecchia") return use(Vecchia(kernel, options_for<VecchiaOptions>(learnt)));
    if (name == "compact")
      return use(CompactGaussianProcess(kernel, options_for<CompactGaussianProcessOptions>(learnt)));
    if (name == "vfe") return use(Vfe(kernel, options_for<LowRankOptions>(learnt)));
    if (name == "fitc") return use(Fitc(kernel, options_for<LowRankOptions>(learnt)));
    if (name == "nystrom") return use(Nystrom(kernel, options_for<LowRankOptions>(learnt)));
    use(GaussianProcess(kernel, options_for<GaussianProcessOptions>(learnt)));
  }

  const Request& request_;
  Method method_;
  ProgressLine line_;
};

}  // namespace mercer::examples::fit
