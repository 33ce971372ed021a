// A fit in weight space to rows in memory, which are read again for as long as the system demands finer sums.
#pragma once

#include <algorithm>
#include <cmath>
#include <mercer/core/precompiled.hpp>
#include <mercer/operators/merge_blocks.hpp>
#include <mercer/operators/trend_rank.hpp>
#include <mercer/solvers/weight_space/accumulate.hpp>
#include <mercer/solvers/weight_space/state.hpp>
#include <optional>
#include <utility>

namespace mercer::weight_space {

namespace detail {

/// The operations in a fit by streaming QR; infinite if it does not fit in memory.
[[nodiscard]] inline double qr_work(Index rows, Index width, const Settings& settings) {
  const Index kept = std::min(rows, width);
  if (8 * matrix_bytes<double>(width, kept) > allowed_memory(settings.memory_limit)) return infinite;
  return 4 * (linalg::product_work(rows > width ? rows : 0, width, width + 50) +
              linalg::product_work(width + kept, kept, kept));
}

/// The operations worth spending to remove a relative error: seconds for a small one, minutes for a gross one.
[[nodiscard]] inline double work_worth(double error, double wanted) {
  if (error > 1e-3) return 1e14;
  return error > wanted ? 1e14 * std::sqrt(error) : 0;
}

/// Reads the rows once. If the sums are too coarse to be solved at all, the result has no factor and an infinite error.
template <class Scalar>
[[nodiscard]] Fitted<Scalar> fit_once(const FeatureModel<Scalar>& model, const Filling& filling,
                                      const Observations<Scalar>& data, Sums sums, bool& is_finest) {
  add_observations(model, filling, data, sums);
  is_finest = sums.totals.transform_error <= finest_transform_tolerance;
  try {
    return solve_sums(model, filling, std::move(sums), filling.noise);
  } catch (const PoorCondition&) {
    if (filling.orthogonal) throw;
    return {.solution_error = infinite};
  }
}

/// Sums are as accurate as it is cheap to make them. If the system turns out to amplify their errors, the rows are read
/// again: for finer sums about the first answer, which is a step of iterative refinement, or for a streaming QR.
template <class Scalar>
[[nodiscard]] Fitted<Scalar> fit_carefully(const FeatureModel<Scalar>& model, const Observations<Scalar>& data,
                                           std::optional<double> noise, Index repeats) {
  const double tolerance = model.settings.tolerance;
  const double qr = qr_work(data.size(), model.unknowns(), model.settings);
  const bool qr_is_quick = qr < 4e9;
  // The widest window has 16ᵈ nodes. Beside several blocks, which are seldom well conditioned, it costs little.
  const double nodes = static_cast<double>(data.size()) * std::pow(16, data.dimension());
  const bool is_small = nodes < (data.blocks().size() > 1 ? 0x1p29 : 0x1p26);
  const double wanted = qr_is_quick ? std::min(tolerance / 10, 1e-7) : (is_small ? 10 : 100) * tolerance;
  Filling filling{noise, std::clamp(is_small ? tolerance / 10 : tolerance, finest_transform_tolerance, 1e-6)};
  // The narrowest window saves time only from about 1e-7 on.
  if (is_small && (tolerance < 1e-6 || data.blocks().size() > 1 || qr_is_quick)) {
    filling.tolerance = finest_transform_tolerance;
  }
  Sums start = empty_sums(model, level_of(model.trend, data).value);
  count_repeats(start.totals, repeats);
  for (bool refined = false;; refined = true) {
    bool is_finest = false;
    Fitted<Scalar> fitted = fit_once(model, filling, data, start, is_finest);
    const double error = fitted.solution_error;
    if (filling.orthogonal || std::max(error, fitted.quadratic_error) <= wanted) return fitted;
    // Refinement takes most of the error of the finest sums from the mean, but none from variances.
    filling.orthogonal = qr_is_quick || (is_finest && qr < work_worth(error, wanted));
    if (filling.orthogonal) continue;
    if (refined || (is_finest && !fitted.factor)) {
      if (!fitted.factor) throw PoorCondition(model.settings.call);
      return judged(std::move(fitted), 1e-2);
    }
    filling.tolerance = finest_transform_tolerance;
    if (error < 1) start.origin = fitted.state.coefficients;
  }
}

}  // namespace detail

/// `noise` is the pooled variance, or unset to choose it by GCV.
template <class Scalar>
[[nodiscard]] Fitted<Scalar> fit_observations(const FeatureModel<Scalar>& model, const Observations<Scalar>& data,
                                              std::optional<double> noise) {
  ExactRows<Scalar> exact;
  Observations<Scalar> rows = without_repeats(model, data, noise, 0, exact);
  const Index blocks = std::ssize(rows.blocks());
  if (rows.size() <= 4096 * (blocks > 16 ? blocks : 1)) rows = merge_blocks(rows);
  Fitted<Scalar> fitted = detail::fit_carefully(model, rows, noise, data.size() - rows.size());
  fitted.state.exact = std::move(exact);
  if (data.size() <= 4096 && model.settings.solver == Solver::automatic && !model.inducing) {
    fitted.state.data = std::move(rows);
  }
  return fitted;
}
MERCER_PRECOMPILE(fit_observations);

/// The fit after more rows, with the same pooled noise.
template <class Scalar>
[[nodiscard]] Fitted<Scalar> updated(const State<Scalar>& state, const Observations<Scalar>& more) {
  FeatureModel<Scalar> model = state.model;
  model.settings.call = "update";
  const double noise = state.solution.noise;
  if (state.data) {
    const Observations<Scalar> all = *state.data + more;
    if (needs_dropped_terms(model.trend, more.rows())) model.trend = seen_trend("update", model.trend, all.rows());
    return fit_observations(model, all, noise);
  }
  // Rows are kept as they come only while they are few; then they are summed.
  const bool orthogonal = state.filling.orthogonal && state.sums->kept.noisy_size() < 4 * model.unknowns();
  const Filling filling{noise, streaming_tolerance(model.settings), orthogonal};
  Sums sums = *state.sums;
  ExactRows<Scalar> exact = state.exact;
  const Observations<Scalar> rows = without_repeats(model, more, noise, sums.totals.rows, exact);
  add_observations(model, filling, rows, sums);
  count_repeats(sums.totals, more.size() - rows.size());
  Fitted<Scalar> fitted = fit_sums(model, filling, std::move(sums), noise);
  fitted.state.exact = std::move(exact);
  return fitted;
}
MERCER_PRECOMPILE(updated);

}  // namespace mercer::weight_space
