// The function of least norm between bounds.
#pragma once

#include <memory>
#include <mercer/core/memory.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/linalg/box_qp.hpp>
#include <mercer/solvers/bounded_posterior.hpp>
#include <mercer/solvers/gram/system.hpp>
#include <utility>

namespace mercer {

namespace detail {

/// A trend has no norm, which the box solver cannot express. So its values at the anchors are held near a guess by a
/// weak spring, and the guess moves to the solution until the spring is slack: the proximal point method.
template <class Scalar>
class SprungKernel {
 public:
  /// Each pass cuts the error by about `slackness`, and the condition grows as much.
  SprungKernel(const GramSystem<Scalar>& system, const Vector<Scalar>& noise, Scalar slackness)
      : kernel_(*system.kernel), noise_(noise), plain_(system.contrasts_of(system.rows)), sprung_(plain_) {
    compliance_ = slackness * gather_rows<Scalar>(system.deviation, system.anchors).cwiseAbs2();
    compliance_ = (compliance_.array() > 0).select(compliance_, system.deviation.cwiseAbs2().maxCoeff());
    sprung_.B -= plain_.Lambda * compliance_.asDiagonal() / 2;
    const Vector<Scalar> sizes = system.deviation.cwiseAbs2() - paired_correction(sprung_, sprung_);
    unit_ = (sizes.array() > 0).select(sizes, sizes.maxCoeff() > 0 ? sizes.maxCoeff() : 1).cwiseSqrt().cwiseInverse();
  }

  /// Scales the matrix to a diagonal of at most 1.
  [[nodiscard]] const Vector<Scalar>& unit() const { return unit_; }
  [[nodiscard]] const Contrasts<Scalar>& contrasts() const { return plain_; }

  /// How far the weights c stretch the spring.
  [[nodiscard]] Vector<Scalar> stretch(const Vector<Scalar>& c) const {
    return compliance_.cwiseProduct(linalg::product<Scalar>(plain_.Lambda.transpose(), c));
  }

  [[nodiscard]] Matrix<Scalar> block(std::span<const Index> rows) const {
    const Contrasts<Scalar> chosen = sprung_.select(rows);
    const Vector<Scalar> unit = gather_rows<Scalar>(unit_, rows);
    Matrix<Scalar> A(chosen.size(), chosen.size());
    fill_contrast_gram(kernel_, chosen, chosen, A);
    A.diagonal() += gather_rows<Scalar>(noise_, rows);
    return unit.asDiagonal() * A * unit.asDiagonal();
  }

  [[nodiscard]] Vector<Scalar> product(std::span<const Index> columns, const Vector<Scalar>& scaled) const {
    if (columns.empty()) return Vector<Scalar>::Zero(unit_.size());
    const Contrasts<Scalar> chosen = sprung_.select(columns);
    const Vector<Scalar> c = scaled.cwiseProduct(gather_rows<Scalar>(unit_, columns));
    Vector<Scalar> values = gram_product<Scalar>(kernel_, sprung_.rows, chosen.rows, c);
    subtract_trend_product(sprung_, chosen, c, values);
    for (Index k = 0; k < c.size(); ++k) values(columns[k]) += noise_(columns[k]) * c(k);
    return values.cwiseProduct(unit_);
  }

 private:
  const KernelNode<Scalar>& kernel_;
  Vector<Scalar> noise_;
  Contrasts<Scalar> plain_;
  Contrasts<Scalar> sprung_;  // their Gram matrix is that of the plain ones plus Λ diag(compliance) Λᵀ
  Vector<Scalar> compliance_;
  Vector<Scalar> unit_;
};

/// The system without its noise, which is added later, but with the deviations that include it. Anchors should say
/// where the trend is, so a row with much noise or far bounds is one only where no other can be.
template <class Scalar>
std::shared_ptr<const GramSystem<Scalar>> bounded_system(Problem<Scalar> problem, const Vector<Scalar>& widths) {
  auto plain = gram_system<Scalar>(problem, 0);
  if (plain->anchors.empty() && !problem.data.has_own_noise()) return plain;
  GramSystem<Scalar> guide{.trend = plain->trend, .rows = plain->rows};
  const Scalar far = 1000 * problem.data.values().cwiseAbs().maxCoeff();
  guide.deviation = (widths.array() > far).select(1000 * plain->deviation, plain->deviation);
  if (!plain->anchors.empty()) choose_anchors(guide);
  guide.deviation = plain->deviation;
  problem.data = problem.data.exact();
  return gram_system<Scalar>(problem, 0, &guide);
}

/// Null if the trend only creeps, because the rows that pull on it are far noisier than the anchors.
template <class Scalar>
PosteriorPointer<Scalar> solve_sprung(const Problem<Scalar>& problem, const Vector<Scalar>& lower,
                                      const Vector<Scalar>& upper, Scalar slackness) {
  const Settings& settings = problem.settings;
  const Observations<Scalar> data = merge_blocks(problem.data);
  const auto system = bounded_system<Scalar>({problem.kernel, data, 0, problem.trend, settings}, upper - lower);
  const Vector<Scalar> noise = data.noise(0);
  const SprungKernel<Scalar> kernel(*system, noise, slackness);
  const Vector<Scalar>& unit = kernel.unit();
  const auto trend_through = [&](const Vector<Scalar>& at_anchors) -> Vector<Scalar> {
    return linalg::product<Scalar>(kernel.contrasts().Lambda, at_anchors);
  };

  // Tolerances are relative to how far the first guess at the trend is outside the bounds.
  Vector<Scalar> guess = gather_rows<Scalar>(data.values(), system->anchors);
  Vector<Scalar> mean = trend_through(guess);
  const double rounding = 16 * machine_epsilon<Scalar> * mean.cwiseProduct(unit).cwiseAbs().maxCoeff();
  const double scale = std::max<double>((lower - mean).cwiseMax(mean - upper).cwiseProduct(unit).maxCoeff(), 0);
  const double tolerance = settings.tolerance * scale / 8 + rounding;
  const auto block = [&](std::span<const Index> rows) {
    require_memory(settings.call, "the factor of the active rows", 4 * matrix_bytes<Scalar>(rows.size(), rows.size()),
                   settings.memory_limit, "Widen the bounds, so that fewer are met exactly.");
    return kernel.block(rows);
  };
  linalg::BoxSolver<Scalar> solver(
      {block, [&](std::span<const Index> columns, const Vector<Scalar>& c) { return kernel.product(columns, c); },
       tolerance, std::max(tolerance, exact_row_tolerance<Scalar> * scale), settings.iteration_limit(10000),
       settings.call, settings.progress},
      data.size());

  Vector<Scalar> c;
  double last = infinite;
  for (int pass = 0;; ++pass) {
    if (pass == 200 && slackness * machine_epsilon<Scalar> < 1e-5) return nullptr;
    solver.solve((lower - mean).cwiseProduct(unit), (upper - mean).cwiseProduct(unit));
    c = solver.weights().cwiseProduct(unit);
    const Vector<Scalar> stretch = kernel.stretch(c);
    mean = trend_through(guess += stretch);
    const double moved = trend_through(stretch).cwiseProduct(unit).cwiseAbs().maxCoeff();
    if (moved <= tolerance / 16 || (moved >= last && moved <= exact_row_tolerance<Scalar> * scale)) break;
    last = moved;
  }

  const Indices active = solver.active_rows();
  Solution<Scalar> solution{.weights = gather_rows<Scalar>(c, active), .trend = problem.trend, .active_rows = active};
  const Eigen::VectorXd at_anchors =
      (guess - linalg::product<Scalar>(kernel.contrasts().B.transpose(), c)).template cast<double>();
  solution.trend_weights = linalg::product<double>(system->anchor_inverse, at_anchors).template cast<Scalar>();
  const Observations<Scalar> kept = data.select(active);
  const Vector<Scalar> values = symmetric_gram_product<Scalar>(*problem.kernel, kept.rows(), solution.weights);
  solution.squared_norm = std::max<double>(values.dot(solution.weights), 0);
  solution.quadratic = solution.squared_norm + c.cwiseAbs2().dot(noise);
  solution.freedom = std::ssize(active) - problem.trend.size();
  solution.has_own_noise = data.has_own_noise();
  solution.report = {Solver::active_set, std::ssize(active), solver.rounds(),
                     scale > 0 ? solver.worst_miss() / scale : 0, solver.condition()};
  return bounded_posterior<Scalar>(
      {problem.kernel, settings.kept(), kept, gather_rows<Scalar>(upper - lower, active), std::move(solution)});
}

}  // namespace detail

/// Minimises the norm subject to lower ≤ row ≤ upper. The problem's values lie between the bounds.
template <class Scalar>
[[nodiscard]] PosteriorPointer<Scalar> solve_bounded(const Problem<Scalar>& problem, const Vector<Scalar>& lower,
                                                     const Vector<Scalar>& upper) {
  for (Scalar slackness = 16;; slackness *= 100) {
    if (auto posterior = detail::solve_sprung(problem, lower, upper, slackness)) return posterior;
  }
}
MERCER_PRECOMPILE(solve_bounded);

}  // namespace mercer
