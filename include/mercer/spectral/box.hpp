// A box with periodic, Dirichlet or Neumann sides, and its modes: products of one sine or cosine for each axis.
#pragma once

#include <algorithm>
#include <cmath>
#include <mercer/core/checks.hpp>
#include <mercer/core/memory.hpp>
#include <mercer/core/per_axis.hpp>
#include <mercer/core/types.hpp>
#include <mercer/operators/functionals.hpp>
#include <mercer/spectral/basis.hpp>
#include <numbers>
#include <span>
#include <utility>
#include <vector>

namespace mercer {

enum class Boundary { periodic, dirichlet, neumann };

class Box {
 public:
  Box(Boundary boundary, const PerAxis& lower, const PerAxis& upper) : boundary_(boundary) {
    const Index dimension = std::max(lower.size(), upper.size());
    require_at_least(name(), "the dimension", dimension, 1);
    lower.require_dimension(name(), "lower", dimension);
    upper.require_dimension(name(), "upper", dimension);
    for (Index axis = 0; axis < dimension; ++axis) {
      if (!(lower[axis] < upper[axis] && std::isfinite(upper[axis] - lower[axis]))) {
        throw InvalidInput(name(), ": on axis ", axis, ", lower is ", lower[axis], " and upper is ", upper[axis],
                           ", but they must be finite, with lower below upper.");
      }
      lower_.push_back(lower[axis]);
      upper_.push_back(upper[axis]);
    }
  }

  [[nodiscard]] Boundary boundary() const { return boundary_; }
  [[nodiscard]] bool is_periodic() const { return boundary_ == Boundary::periodic; }
  [[nodiscard]] Index dimension() const { return std::ssize(lower_); }
  [[nodiscard]] const std::vector<double>& lower() const { return lower_; }
  [[nodiscard]] const std::vector<double>& upper() const { return upper_; }
  [[nodiscard]] double side(Index axis) const { return upper_[axis] - lower_[axis]; }

  /// The angle θ that a side spans. Along an axis the modes are cos kθ and sin kθ, with θ = 0 at the lower end.
  [[nodiscard]] double span() const { return (is_periodic() ? 2 : 1) * std::numbers::pi; }

  [[nodiscard]] const char* name() const {
    if (is_periodic()) return "Torus";
    return boundary_ == Boundary::dirichlet ? "DirichletBox" : "NeumannBox";
  }

 private:
  Boundary boundary_;
  std::vector<double> lower_;
  std::vector<double> upper_;
};

/// Terms that have the same coefficient and an odd order along the same axes. Together they map mode i to factors(i)
/// times its product of waves, with sine and cosine exchanged along those axes.
struct WaveAction {
  std::vector<bool> odd = {};
  Index coefficient = -1;
  Eigen::VectorXd factors = {};
};

/// The modes up to a highest index on each axis, by increasing μ. A wave is numbered k for cos kθ and −k for sin kθ.
class BoxModes {
 public:
  BoxModes(Box box, const PerAxis& modes) : box_(std::move(box)) {
    const Index count = read_highest(modes);
    Eigen::MatrixXi unsorted(box_.dimension(), count);
    std::vector<std::pair<double, Index>> order(count);
    for (Index i = 0; i < count; ++i) {
      order[i] = {0, i};
      for (Index axis = 0, rest = i; axis < box_.dimension(); rest /= wave_count(axis++)) {
        unsorted(axis, i) = nth_wave(static_cast<int>(rest % wave_count(axis)));
        order[i].first += std::pow(frequency(axis, unsorted(axis, i)), 2);
      }
    }
    std::sort(order.begin(), order.end());
    require_finite(box_.name(), "the largest eigenvalue of the Laplacian", order.back().first);
    mu_.resize(count);
    waves_.resize(box_.dimension(), count);
    for (Index i = 0; i < count; ++i) {
      mu_(i) = order[i].first;
      waves_.col(i) = unsorted.col(order[i].second);
    }
  }

  [[nodiscard]] const Box& box() const { return box_; }
  [[nodiscard]] const Indices& highest() const { return highest_; }
  [[nodiscard]] const Eigen::VectorXd& mu() const { return mu_; }

  [[nodiscard]] Index wave_count(Index axis) const {
    if (box_.is_periodic()) return 2 * highest_[axis] + 1;
    return highest_[axis] + (box_.boundary() == Boundary::neumann ? 1 : 0);
  }

  /// The wave of a mode along an axis, after an odd or even number of derivatives.
  [[nodiscard]] int wave(Index axis, Index mode, bool odd = false) const {
    return odd ? -waves_(axis, mode) : waves_(axis, mode);
  }

  /// The angular frequency of a wave, in the units of the points.
  [[nodiscard]] double frequency(Index axis, int wave) const {
    return std::abs(wave) * (box_.span() / box_.side(axis));
  }

  /// The factor that gives a mode's product of waves a mean square of 1.
  [[nodiscard]] double amplitude(Index mode) const {
    double square = 1;
    for (Index axis = 0; axis < box_.dimension(); ++axis) square *= wave(axis, mode) == 0 ? 1 : 2;
    return std::sqrt(square);
  }

  [[nodiscard]] std::vector<WaveAction> actions(const Terms& terms, std::span<const Index> modes) const {
    std::vector<WaveAction> result;
    for (const Term& term : terms) {
      std::vector<bool> odd(box_.dimension());
      for (const int axis : term.derivative.axes) odd[axis].flip();
      auto action = std::find_if(result.begin(), result.end(), [&](const WaveAction& other) {
        return other.odd == odd && other.coefficient == term.coefficient;
      });
      if (action == result.end()) {
        action = result.insert(action, {odd, term.coefficient, Eigen::VectorXd::Zero(std::ssize(modes))});
      }
      for (Index i = 0; i < std::ssize(modes); ++i) action->factors(i) += factor(term, modes[i]);
    }
    return result;
  }

 private:
  /// Returns the number of modes.
  Index read_highest(const PerAxis& modes) {
    if (modes.size() == 0) {
      throw InvalidInput("SpectralKernel: modes is required. Give the highest index, as in {.modes = 64}.");
    }
    modes.require_dimension("SpectralKernel", "modes", box_.dimension());
    const int least = box_.boundary() == Boundary::dirichlet ? 1 : 0;
    double count = 1;
    for (Index axis = 0; axis < box_.dimension(); ++axis) {
      if (!(modes[axis] >= least && modes[axis] == std::floor(modes[axis]))) {
        throw InvalidInput("SpectralKernel: modes is ", modes, ", but a ", box_.name(),
                           " needs whole numbers of at least ", least, ".");
      }
      if (modes[axis] > 0x1p27)
        throw ResourceError("SpectralKernel: modes is ", modes, ", which is too large. Lower it.");
      highest_.push_back(static_cast<Index>(modes[axis]));
      count *= static_cast<double>(wave_count(axis));
    }
    require_memory("SpectralKernel", "the list of modes", count * (64 + 8 * static_cast<double>(box_.dimension())), 0,
                   "Lower modes, or use a closed-form kernel such as Matern.");
    return static_cast<Index>(count);
  }

  [[nodiscard]] int nth_wave(int n) const {
    if (box_.is_periodic()) return n % 2 == 1 ? (n + 1) / 2 : -n / 2;
    return box_.boundary() == Boundary::neumann ? n : -(n + 1);
  }

  [[nodiscard]] double factor(const Term& term, Index mode) const {
    double value = term_symbol(term, mu_(mode)) * amplitude(mode);
    int previous = -1;
    bool odd = false;
    for (const int axis : term.derivative.axes) {  // cos' = −k sin and sin' = k cos
      odd = axis == previous && !odd;
      const int current = wave(axis, mode, odd);
      value *= current > 0 ? -frequency(axis, current) : frequency(axis, current);
      previous = axis;
    }
    return value;
  }

  Box box_;
  Indices highest_;
  Eigen::MatrixXi waves_;  // a column a mode
  Eigen::VectorXd mu_;
};

}  // namespace mercer
