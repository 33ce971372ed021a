// The eigenvalues of a dot-product kernel on a sphere of any dimension, by the Funk-Hecke formula.
#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <functional>
#include <mercer/core/memory.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/core/random.hpp>
#include <mercer/kernels/any_kernel.hpp>
#include <mercer/linalg/quadrature.hpp>
#include <mercer/spectral/gegenbauer.hpp>
#include <numbers>
#include <optional>
#include <utility>
#include <vector>

namespace mercer {

struct FunkHeckeOptions {
  Index dimension = 3;  ///< How many coordinates the unit vectors have.
  Index degree = 64;    ///< The highest degree of the harmonics.
};

/// For points uniform on the sphere, and eigenfunctions of mean square 1. Entry l belongs to degree l.
struct ZonalSpectrum {
  Eigen::VectorXd by_degree = {};       ///< λ_l, or 0 where it cannot be told from rounding.
  Eigen::VectorXd multiplicities = {};  ///< How many harmonics there are. Not integers, which would overflow.

  /// Each λ_l repeated for its harmonics, by increasing degree: the array that `risk` takes.
  [[nodiscard]] Eigen::VectorXd eigenvalues() const {
    require_memory("ZonalSpectrum::eigenvalues", "the list", 8 * multiplicities.sum(), 0, "Lower degree.");
    Eigen::VectorXd all(static_cast<Index>(multiplicities.sum()));
    for (Index l = 0, start = 0; l < by_degree.size(); start += static_cast<Index>(multiplicities(l++))) {
      all.segment(start, static_cast<Index>(multiplicities(l))).setConstant(by_degree(l));
    }
    return all;
  }
};

namespace detail {

/// The kernel at a chunk of angles θ.
using AngleFunction = std::function<Chunk<double>(const Chunk<double>&)>;

/// The integrals of g P_l sin^(d−2) θ over the angle, on panels that are halved where g is rough.
template <class Scalar>
class FunkHeckeIntegral {
 public:
  FunkHeckeIntegral(const AngleFunction& profile, const FunkHeckeOptions& options)
      : profile_(profile), dimension_(options.dimension), count_(options.degree + 1) {}

  /// The λ_l, and a bound on the error of each.
  [[nodiscard]] std::pair<Eigen::ArrayXd, Eigen::ArrayXd> run() const {
    // An even count puts an end at t = 0, where activations have their kink.
    const double count = 2 * std::ceil(1 + static_cast<double>(count_) / 16 + std::sqrt(dimension_) / 4);
    const double width = std::numbers::pi / count;
    std::vector<Panel> panels;
    for (int p = 1; p < count; ++p) panels.push_back(integrate(p * width, width));
    // The first is cut into octaves, so that no peak at t = 1 is too narrow to be seen.
    constexpr int octaves = 48;
    for (int k = 1; k <= octaves; ++k) panels.push_back(integrate(std::ldexp(width, -k), std::ldexp(width, -k)));
    panels.push_back(integrate(0, std::ldexp(width, -octaves)));

    // The roundings of g and of the angle, which P_l magnifies by l.
    Eigen::ArrayXd allowed = Eigen::ArrayXd::Zero(count_);
    for (const Panel& panel : panels) allowed += panel.sizes;
    const Eigen::ArrayXd degrees = Eigen::ArrayXd::LinSpaced(count_, 0, static_cast<double>(count_ - 1));
    allowed *= 4 * machine_epsilon<Scalar> + machine_epsilon<double> * (degrees + static_cast<double>(dimension_));
    // A steep g has far more noise than that, and no rule can do better than its values.
    for (int attempt = 0; attempt < 4; ++attempt, allowed *= 100) {
      if (const auto lambda = refined(panels, allowed)) return {*lambda, 4 * allowed / mass_of(panels)};
    }
    throw NumericalError("funk_hecke: the integrals did not converge. The kernel must be piecewise smooth in t.");
  }

 private:
  struct Panel {
    double start;
    double width;
    double mass;           // of sin^(d−2) θ
    Eigen::ArrayXd sums;   // for each l
    Eigen::ArrayXd sizes;  // the same with absolute values
  };

  [[nodiscard]] static double mass_of(const std::vector<Panel>& panels) {
    double mass = 0;
    for (const Panel& panel : panels) mass += panel.mass;
    return mass;
  }

  /// Halves each panel until that changes its sums by less than is allowed. Empty if that takes too long.
  [[nodiscard]] std::optional<Eigen::ArrayXd> refined(std::vector<Panel> pending, const Eigen::ArrayXd& allowed) const {
    const double mass = mass_of(pending);
    Eigen::ArrayXd sums = Eigen::ArrayXd::Zero(count_);
    for (Index budget = std::ssize(pending) + 2000; !pending.empty(); --budget) {
      if (budget == 0) return std::nullopt;
      const Panel whole = std::move(pending.back());
      pending.pop_back();
      Panel left = integrate(whole.start, whole.width / 2);
      Panel right = integrate(whole.start + whole.width / 2, whole.width / 2);
      if (((left.sums + right.sums - whole.sums).abs() <= allowed).all()) {
        sums += left.sums + right.sums;
      } else {
        pending.push_back(std::move(left));
        pending.push_back(std::move(right));
      }
    }
    return sums / mass;
  }

  [[nodiscard]] Panel integrate(double start, double width) const {
    const Chunk<double> theta = start + width / 2 * (rule_.nodes.array() + 1);
    const Chunk<double> weights = width * rule_.weights.array() * theta.sin().pow(static_cast<double>(dimension_ - 2));
    const Chunk<double> values = profile_(theta);
    for (Index i = 0; i < chunk_size; ++i) {
      if (std::isfinite(values(i))) continue;
      throw InvalidInput("funk_hecke: the kernel is not finite at t = ", std::cos(theta(i)), ".");
    }
    const Angles angles{2 * (theta.min(std::numbers::pi - theta) / 2).sin(),
                        Chunk<double>::Constant(start + width / 2 < std::numbers::pi / 2 ? 1 : -1)};
    Panel panel{start, width, weights.sum(), Eigen::ArrayXd(count_), Eigen::ArrayXd(count_)};
    for_each_gegenbauer(angles, dimension_, count_, [&](Index l, const Chunk<double>& polynomial) {
      const Chunk<double> terms = weights * values * polynomial;
      panel.sums(l) = terms.sum();
      panel.sizes(l) = terms.abs().sum();
    });
    return panel;
  }

  const AngleFunction& profile_;
  Index dimension_;
  Index count_;
  linalg::QuadratureRule rule_ = linalg::gauss_legendre(chunk_size);
};

inline void check_options(const FunkHeckeOptions& options) {
  constexpr Index most_dimensions = 100'000'000;
  require_within("funk_hecke", "dimension", options.dimension, 2, most_dimensions);
  require_at_least("funk_hecke", "degree", options.degree, 0);
  const double degrees = static_cast<double>(options.degree) + 1;
  require_memory("funk_hecke", "the quadrature", 2 * degrees * degrees, 0, "Lower degree.");
}

/// Scalar is the precision of the profile.
template <class Scalar>
[[nodiscard]] ZonalSpectrum zonal_spectrum(const AngleFunction& profile, const FunkHeckeOptions& options) {
  check_options(options);
  const auto [lambda, error] = FunkHeckeIntegral<Scalar>(profile, options).run();
  ZonalSpectrum spectrum{(lambda > error).select(lambda, 0.0), Eigen::VectorXd::Ones(lambda.size())};
  double monomials = 1;  // of degree l − 1 in d − 1 variables; the multiplicity is those plus the ones of degree l
  for (Index l = 0; l < lambda.size(); ++l) {
    // A kernel's own rounding may be many times that of its values, so only a clear sign is an error.
    if (lambda(l) < -1e3 * error(l)) {
      throw InvalidInput("funk_hecke: the eigenvalue of degree ", l, " is ", lambda(l), ", so the kernel is not ",
                         "positive definite on the sphere in dimension ", options.dimension, ".");
    }
    if (l == 0) continue;
    const double next = monomials * static_cast<double>(l + options.dimension - 2) / static_cast<double>(l);
    spectrum.multiplicities(l) = std::round(monomials + next);
    monomials = std::round(next);
  }
  if (!spectrum.multiplicities.allFinite()) {
    throw InvalidInput("funk_hecke: degree is too large: in dimension ", options.dimension, " the number of harmonics ",
                       "overflows before degree ", options.degree, ".");
  }
  return spectrum;
}
MERCER_PRECOMPILE(zonal_spectrum);

/// The kernel between the unit vector u and those at each angle from it, towards the perpendicular v.
template <class Scalar>
[[nodiscard]] Chunk<double> along_circle(const AnyKernel<Scalar>& kernel, const Eigen::RowVectorXd& u,
                                         const Eigen::RowVectorXd& v, const Chunk<double>& theta) {
  Matrix<Scalar> X(chunk_size, u.size());
  for (Index i = 0; i < chunk_size; ++i) X.row(i) = (std::cos(theta(i)) * u + std::sin(theta(i)) * v).cast<Scalar>();
  return kernel(X, Matrix<Scalar>(u.cast<Scalar>())).template cast<double>();
}

template <class Scalar>
[[nodiscard]] ZonalSpectrum zonal_spectrum_of(const AnyKernel<Scalar>& kernel, const FunkHeckeOptions& options) {
  check_options(options);
  require_memory("funk_hecke", "a great circle", 4 * matrix_bytes<double>(chunk_size, options.dimension), 0,
                 "Lower dimension, or give the kernel as a function of the dot product.");
  const Eigen::RowVectorXd first = Eigen::RowVectorXd::Unit(options.dimension, 0);
  const Eigen::RowVectorXd second = Eigen::RowVectorXd::Unit(options.dimension, 1);
  const AngleFunction profile = [&](const Chunk<double>& theta) { return along_circle(kernel, first, second, theta); };

  // Another great circle, in general position, must give the same values.
  const Eigen::RowVectorXd u = random_normal(1, options.dimension, 0).normalized();
  const Eigen::RowVectorXd any = random_normal(1, options.dimension, 1);
  const Chunk<double> theta = 3 * Chunk<double>::LinSpaced(0, 1).cube();
  const Chunk<double> values = profile(theta);
  const Chunk<double> others = along_circle(kernel, u, (any - any.dot(u) * u).normalized(), theta);
  if ((values - others).abs().maxCoeff() > std::sqrt(machine_epsilon<Scalar>) * values.abs().maxCoeff()) {
    throw InvalidInput("funk_hecke: on unit vectors, ", kernel, " is not a function of their dot product alone. ",
                       "Use one length scale for all axes, or use empirical_spectrum.");
  }
  return zonal_spectrum<Scalar>(profile, options);
}
MERCER_PRECOMPILE(zonal_spectrum_of);

}  // namespace detail

/// For the kernel profile(x·x'): λ_l is the mean over the sphere of profile(t) P_l(t). Costs O(degree²).
template <std::invocable<double> Profile>
[[nodiscard]] ZonalSpectrum funk_hecke(const Profile& profile, const FunkHeckeOptions& options = {}) {
  const auto of_angle = [&](double theta) -> double { return profile(std::cos(theta)); };
  return detail::zonal_spectrum<double>(
      [&](const detail::Chunk<double>& theta) -> detail::Chunk<double> { return theta.unaryExpr(of_angle); }, options);
}

/// For a kernel that rotations leave unchanged, such as NeuralTangent, or Matern with one length scale.
template <class Scalar>
[[nodiscard]] ZonalSpectrum funk_hecke(const AnyKernel<Scalar>& kernel, const FunkHeckeOptions& options = {}) {
  return detail::zonal_spectrum_of(kernel, options);
}

}  // namespace mercer
