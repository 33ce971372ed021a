// LBFGS++ on a function that may fail or be noisy, with stopping rules in the function's own units.
#pragma once

#include <LBFGSB.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <mercer/core/errors.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/core/types.hpp>
#include <mercer/tune/report.hpp>
#include <optional>
#include <stdexcept>
#include <vector>

namespace mercer::detail {

struct Sounding {
  Estimate height = {};
  Eigen::VectorXd gradient = {};
};

/// Its variables are scaled so that the curvature is about 1, and it starts from 0.
struct Landscape {
  std::function<std::optional<Sounding>(const Eigen::VectorXd&)> function = {};  ///< Unset where it fails.
  std::function<void()> keep = {};  ///< Called when the latest point is the best so far.
  Sounding origin = {};
  Eigen::VectorXd lower = {};
  Eigen::VectorXd upper = {};
  double safe_step = 1;  ///< The longest first step.
  double tolerance = 0;  ///< A gain that is not worth having.
  double rounding = 0;   ///< A difference of heights that may be only rounding.
  Index max_evaluations = 0;
};

/// The function that LBFGS++ sees. It keeps the best point, and ends a run by throwing Stop.
template <class Real>
class Descent {
 public:
  struct Stop {
    Outcome outcome;
  };

  explicit Descent(const Landscape& landscape)
      : landscape_(landscape), x_(Vector<Real>::Zero(landscape.lower.size())), best_(landscape.origin) {}

  /// One run from the best point so far, with no memory of curvature.
  Outcome run() {
    LBFGSpp::LBFGSBParam<Real> settings;
    settings.m = x_.size() > 100 ? 20 : 30;
    settings.epsilon = settings.epsilon_rel = 0;
    settings.past = 0;
    heights_.assign(1, height());
    idle_ = 0;
    // The first step of LBFGS++ has length 1, so its variables are stretched to make that Newton's step.
    stretch_ = std::exp2(std::round(std::log2(std::max(std::min(descent().norm(), landscape_.safe_step), 1e-3))));
    try {
      Vector<Real> x = x_ / stretch_;
      Real value = 0;
      LBFGSpp::LBFGSBSolver<Real>(settings).minimize(*this, x, value, landscape_.lower / stretch_,
                                                     landscape_.upper / stretch_);
    } catch (const Stop& stop) {
      return stop.outcome;
    } catch (const Error&) {
      throw;
    } catch (const std::exception&) {
      // LBFGS++ throws when a line search stalls, or rounding turns its direction uphill.
      if (evaluating_) throw;
    }
    return Outcome::precision_limit;
  }

  Real operator()(const Vector<Real>& stretched, Vector<Real>& gradient) {
    const Vector<Real> x = stretch_ * stretched;
    const Sounding here = x == x_ ? best_ : sound(x);
    if (slope() <= std::sqrt(landscape_.tolerance) / 4) throw Stop{Outcome::converged};
    if (idle_++ >= patience) throw Stop{Outcome::precision_limit};
    // The first steps of a run are short for want of curvature, so their small gains say nothing.
    if (heights_.size() > std::size_t{2} * window && heights_.end()[-1 - window] - height() < noise()) {
      throw Stop{is_level() ? Outcome::converged : Outcome::precision_limit};
    }
    if (evaluations_ >= landscape_.max_evaluations) throw Stop{Outcome::evaluation_limit};
    gradient = here.gradient / stretch_;
    return (here.height.value - landscape_.origin.height.value) / (stretch_ * stretch_);
  }

  [[nodiscard]] double height() const { return best_.height.value; }
  [[nodiscard]] double noise() const { return landscape_.tolerance + best_.height.standard_error; }

  /// True if, at the curvature that the scaling promises, little is left to gain.
  [[nodiscard]] bool is_level() const { return slope() <= 10 * std::sqrt(noise()); }

 private:
  static constexpr Index patience = 8;  // evaluations in a row that gain nothing
  static constexpr int window = 3;      // the steps whose gains are summed

  /// Minus the gradient at the best point, as far as the bounds let it go.
  [[nodiscard]] Vector<Real> descent() const {
    return (x_ - best_.gradient).cwiseMax(landscape_.lower).cwiseMin(landscape_.upper) - x_;
  }

  [[nodiscard]] double slope() const { return descent().cwiseAbs().maxCoeff(); }

  Sounding sound(const Vector<Real>& x) {
    if (!x.allFinite()) throw Stop{Outcome::precision_limit};
    ++evaluations_;
    evaluating_ = true;
    std::optional<Sounding> found = landscape_.function(x);
    evaluating_ = false;
    if (!found) {
      // A steep wall, from which the line search backs away.
      const Vector<Real> step = x - x_;
      const double rise = std::abs(best_.gradient.dot(step)) + noise();
      return {{height() + rise}, 3 * rise / step.squaredNorm() * step};
    }
    // Near a minimum the slopes keep their digits after the heights have lost theirs, as they soon do in float.
    const double by_slopes = (found->gradient + best_.gradient).dot(x - x_) / 2;
    if (std::max(std::abs(by_slopes), std::abs(found->height.value - height())) < landscape_.rounding) {
      found->height.value = height() + by_slopes;
    }
    if (found->height.value < height()) {
      landscape_.keep();
      x_ = x;
      best_ = *found;
      heights_.push_back(height());
      idle_ = 0;
    }
    return *found;
  }

  const Landscape& landscape_;
  Vector<Real> x_;
  Sounding best_;
  std::vector<double> heights_;
  double stretch_ = 1;  // a power of 2, so that it rounds nothing
  Index evaluations_ = 0;
  Index idle_ = 0;
  bool evaluating_ = false;
};

/// The caller learns the minimum from the calls of `keep`. A run that stalls is restarted while that gains.
template <class Real>
[[nodiscard]] Outcome minimise(const Landscape& landscape) {
  if (landscape.lower.size() == 0) return Outcome::converged;
  Descent<Real> descent(landscape);
  while (true) {
    const double before = descent.height();
    const Outcome outcome = descent.run();
    if (outcome != Outcome::precision_limit) return outcome;
    if (descent.is_level()) return Outcome::converged;
    if (before - descent.height() <= 10 * descent.noise()) return outcome;
  }
}
MERCER_PRECOMPILE_DOUBLE(minimise);

}  // namespace mercer::detail
