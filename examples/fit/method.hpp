// Chooses the estimator, the trend and the kernels to try, from the size and the dimension of the data.
#pragma once

#include <algorithm>
#include <cmath>
#include <mercer/operators/trend.hpp>
#include <string>

#include "fit/training.hpp"

namespace mercer::examples::fit {

/// A likelihood costs n³, and tuning takes some hundred. A fit costs n³/3 once, and each variance n².
inline constexpr Index rows_tuned_exactly = 2000;
inline constexpr Index rows_in_a_sample = 3000;
inline constexpr Index rows_fitted_exactly = 12'000;

struct Method {
  std::string estimator = {};
  std::string reason = {};
  std::string tuner = {};  ///< The estimator whose likelihood is maximised.
  Index tuning_rows = 0;   ///< If not 0, it sees only a sample of this size.
  std::string trend_name = {};
  Trend trend = {};
  Index neighbours = 0;
  Index rank = 0;
  Names kernels = {};  ///< The formulas to compare.
};

[[nodiscard]] inline bool is_exact(const std::string& estimator) {
  return estimator == "exact" || estimator == "ridge" || estimator == "interpolate";
}

[[nodiscard]] inline bool is_low_rank(const std::string& estimator) {
  return estimator == "vfe" || estimator == "fitc" || estimator == "nystrom";
}

/// What the choices depend on.
struct Shape {
  Index rows = 0;
  Index inputs = 0;
  int order = 0;
  bool is_spectral = false;
  bool is_far_reaching = false;  ///< Near points do not screen far ones, as with a spline or a period.

  [[nodiscard]] bool is_spatial() const { return inputs <= 3; }
  [[nodiscard]] bool is_local() const { return is_spatial() && !is_far_reaching; }
};

[[nodiscard]] inline Shape shape_of(const Request& request, const Training& training, int order) {
  Shape shape{training.data.size(), std::ssize(training.schema.used()), order};
  if (request.kernel.empty()) return shape;
  const Formula formula = parse_formula("kernel", request.kernel);
  shape.is_spectral = is_spectral(formula);
  for (const char* name : {"cubic", "thin_plate", "polyharmonic", "polynomial", "periodic", "arc_cosine",
                           "neural_tangent", "spectral", "dirichlet", "torus"}) {
    shape.is_far_reaching = shape.is_far_reaching || mentions(formula, name);
  }
  return shape;
}

inline void choose_estimator(const Request& request, const Shape& shape, Method& method) {
  const auto choose = [&](const std::string& name, const auto&... reason) {
    method.estimator = name;
    method.reason = join_text(reason...);
  };
  if (!request.estimator.empty()) return choose(request.estimator, "as asked");
  if (request.gamma) return choose("ridge", "as --gamma is given");
  if (request.neighbours > 0) return choose("vecchia", "as --neighbours is given");
  if (request.rank > 0) return choose("vfe", "as --rank is given");
  if (request.solver != Solver::automatic) return choose("exact", "as --solver is given");
  if (shape.is_spectral) return choose("exact", "as a spectral kernel is fast at any size");
  if (shape.rows <= rows_tuned_exactly) return choose("exact", "as ", shape.rows, " rows need no approximation");
  if (shape.is_local() && (shape.order == 0 || shape.rows > rows_fitted_exactly)) {
    return choose("vecchia", "as there are over ", rows_tuned_exactly, " rows, in 3 inputs or fewer");
  }
  if (shape.rows <= rows_fitted_exactly) return choose("exact", "as ", shape.rows, " rows can be factored once");
  if (shape.is_far_reaching) return choose("exact", "as no approximation suits this kernel");
  choose("vfe", "as there are over ", rows_fitted_exactly, " rows, and over 3 inputs");
  // As many inducing points m as a fit of some seconds allows, at n m². They are too many to tune with.
  method.rank = 100 * std::clamp<Index>(std::lround(std::sqrt(5e11 / static_cast<double>(shape.rows)) / 100), 5, 40);
  method.tuner = "exact";
  method.tuning_rows = rows_in_a_sample;
}

inline void choose_tuner(const Shape& shape, Method& method) {
  if (!method.tuner.empty()) return;
  method.tuner = method.estimator;
  if (!is_exact(method.estimator) || shape.is_spectral || shape.rows <= 2 * rows_tuned_exactly) return;
  if (method.estimator == "exact" && shape.is_local() && shape.order == 0) {
    method.tuner = "vecchia";
  } else {
    method.tuning_rows = rows_in_a_sample;
  }
}

/// A single Matérn spends its parameters on the finest detail, and then forgets the data a short way into a gap. So a
/// sum of a rough and a smooth one is the default in few dimensions. Few rows can afford to compare several kernels.
[[nodiscard]] inline Names kernels_to_try(const Shape& shape, const Method& method, const Training& training) {
  const std::string two_scales = "matern(nu = 0.5) + matern(nu = 1.5)";  // the first term starts as the longer
  if (method.estimator == "compact") return {"wendland"};
  if (shape.order > 0 && method.tuner == "vecchia") return {join_text("matern(nu = ", shape.order + 1.5, ")")};
  if (shape.order > 0) return {"matern"};
  if (method.tuner == "vecchia" && shape.is_spatial()) return {two_scales};
  if (is_low_rank(method.tuner) || shape.rows > rows_tuned_exactly) return {"matern"};
  Names result;
  if (training.is_standardised) result.emplace_back("matern(length_scale = ~)");
  if (training.is_standardised && shape.rows < 5 * shape.inputs) return result;
  result.emplace_back("matern");
  result.emplace_back(shape.is_spatial() ? "matern(nu = 0.5)" : "matern(nu = 1.5)");
  constexpr Index enough = 50;
  if (shape.is_spatial() && shape.rows >= enough) result.push_back(two_scales);
  if (shape.inputs == 1 && shape.rows >= enough) result.emplace_back("matern + matern * periodic + matern(nu = 0.5)");
  return result;
}

/// Whether some row depends on the level of the function, as a derivative does not.
[[nodiscard]] inline bool sees_level(const Request& request, const Training& training) {
  const Operator observed = operator_from(request.data.observed, training.schema, training.table);
  const auto is_value = [](const Operator::Summand& summand) { return summand.derivative == Derivative{}; };
  const auto is_plain = [](const Source& source) { return is_same_operator(source.observed, "f"); };
  return std::any_of(observed.summands().begin(), observed.summands().end(), is_value) ||
         std::any_of(request.further.begin(), request.further.end(), is_plain);
}

inline void choose_trend(const Request& request, const Training& training, Method& method) {
  std::string& name = method.trend_name = request.trend;
  if (name.empty()) {
    const bool vanishes = !request.kernel.empty() && mentions(parse_formula("kernel", request.kernel), "dirichlet");
    name = vanishes || !sees_level(request, training) ? "none" : "constant";
  }
  if (name == "constant") method.trend = Trend::constant;
  if (name == "linear") method.trend = Trend::linear;
  if (name == "quadratic") method.trend = Trend::quadratic;
  if (name != "mean") return;
  if (has_operators(request)) throw InvalidInput("--trend mean needs plain values. Use --trend constant.");
  method.trend = Trend::known(training.data.values().mean());
}

[[nodiscard]] inline Method choose_method(const Request& request, const Training& training, int order) {
  const Shape shape = shape_of(request, training, order);
  Method method{.neighbours = request.neighbours, .rank = request.rank > 0 ? request.rank : 500};
  if (method.neighbours == 0) method.neighbours = order > 0 || shape.inputs > 2 ? 60 : 30;
  choose_estimator(request, shape, method);
  choose_tuner(shape, method);
  choose_trend(request, training, method);
  method.kernels = request.kernel.empty() ? kernels_to_try(shape, method, training) : Names{request.kernel};
  return method;
}

}  // namespace mercer::examples::fit
