// A radial kernel from a user's own profile φ(r), differentiated by Taylor series.
#pragma once

#include <array>
#include <cmath>
#include <functional>
#include <mercer/core/taylor.hpp>
#include <mercer/kernels/any_kernel.hpp>
#include <mercer/kernels/calculus/radial_node.hpp>
#include <type_traits>
#include <utility>
#include <vector>

namespace mercer {
namespace detail {

struct ProfileFunction {
  std::function<double(double)> values = {};
  std::function<Taylor(const Taylor&)> series = {};  ///< Empty unless the user's function is generic.
};

/// The Taylor coefficients of a profile at 0. They tell how smooth the kernel is, and give the g_j near 0, where the
/// general formula cancels.
struct SeriesAtZero {
  std::vector<double> coefficients = {};
  double smoothness = 1;  ///< The first odd or infinite term.
  double radius = 0;      ///< Up to here the series equals the profile.

  explicit SeriesAtZero(const ProfileFunction& profile) : coefficients{profile.values(0)} {
    require_positive("RadialKernel", "the profile at r = 0", coefficients[0]);
    if (!profile.series) return;
    const std::array orders{TaylorShape::capacity - 1};
    const TaylorShape shape(orders);
    const Taylor series = profile.series(Taylor(0, shape, 0));
    const auto rate_of = [&](int k) { return std::pow(std::abs(series[k] / series[0]), 1.0 / k); };
    smoothness = orders[0] - 1;
    double rate = 0;  // the coefficients' own scale, against which an odd one may be rounding
    for (int k = 1; k < orders[0] && std::isfinite(series[k]); ++k) {
      rate = std::max({rate, rate_of(k), std::isfinite(series[k + 1]) ? rate_of(k + 1) : 0});
      const bool vanishes =
          k % 2 == 1 && k < smoothness && std::abs(series[k] / series[0]) <= 1e-12 * std::pow(rate, k);
      if (k % 2 == 1 && !vanishes) smoothness = std::min<double>(smoothness, k);
      coefficients.push_back(vanishes ? 0 : series[k]);
    }
    smoothness = std::min(smoothness, static_cast<double>(coefficients.size()));
    // A special case, as in `r == 0 ? 1 : sin(r) / r`, has a constant series that says nothing about the profile.
    if (rate == 0 && profile.values(0.1) != coefficients[0]) smoothness = 1;
    for (int octave = -40; octave <= 0 && rate > 0; ++octave) {
      const double r = std::ldexp(1 / rate, octave);
      if (!(std::abs(derivative(r, 0) - profile.values(r)) <= 1e-14 * coefficients[0])) break;
      radius = std::ssize(coefficients) == orders[0] ? r / 2 : 0;
    }
  }

  /// g_j, from (r⁻¹ d/dr) r^k = k r^(k − 2).
  [[nodiscard]] double derivative(double r, int j) const {
    double sum = 0;
    for (int k = 0; k < std::ssize(coefficients); ++k) {
      double term = coefficients[k];
      for (int step = 0; step < j; ++step) term *= k - 2 * step;
      if (term != 0) sum += term * std::pow(r, k - 2 * j);
    }
    return sum;
  }
};

template <class Scalar>
class UserProfile final : public RadialProfile<Scalar> {
 public:
  UserProfile(ProfileFunction profile, SeriesAtZero at_zero)
      : RadialProfile<Scalar>({.smoothness = at_zero.smoothness, .decreasing = false, .work = 400}),
        profile_(std::move(profile)),
        at_zero_(std::move(at_zero)) {}

  void values(std::span<Chunk<Scalar>> s, Scalar variance) const override {
    for (Chunk<Scalar>& chunk : s) {
      for (Scalar& x : chunk) x = variance * static_cast<Scalar>(checked(profile_.values(distance(x)), distance(x)));
    }
  }

  void derivatives(const Chunk<double>& s, int first, int last, Chunk<double>* g) const override {
    if (last > 0 && !profile_.series) {
      throw InvalidInput("RadialKernel: this needs derivatives of the profile. Make it a generic lambda, ",
                         "[](auto r) { ... }.");
    }
    const std::array orders{std::max(last, 1)};
    const TaylorShape shape(orders);
    for (Index i = 0; i < chunk_size; ++i) {
      const double r = distance(s(i));
      if (r <= at_zero_.radius) {
        for (int j = first; j <= last; ++j) g[j](i) = at_zero_.derivative(r, j);
        continue;
      }
      // g_j is the j-th derivative by r²/2.
      const Taylor series = last == 0 ? profile_.values(r) : profile_.series(sqrt(r * r + 2 * Taylor(0, shape, 0)));
      for (int j = first; j <= last; ++j) g[j](i) = checked(series[j], r) * std::tgamma(j + 1);
    }
  }

 private:
  /// Held finite, so that a polynomial times a decaying exponential gives 0 and not NaN.
  static double distance(double s) { return std::min(std::sqrt(s), 1e30); }

  static double checked(double value, double r) {
    if (std::isfinite(value)) return value;
    throw InvalidInput("RadialKernel: the profile, or a derivative of it, is not finite at r = ", r, ".");
  }

  ProfileFunction profile_;
  SeriesAtZero at_zero_;
};

template <class Scalar>
[[nodiscard]] KernelPointer<Scalar> user_radial_node(Description description, const ProfileFunction& profile) {
  description.holds_function = true;
  return radial_node<Scalar>(description, [profile](const Description&) {
    return std::make_shared<UserProfile<Scalar>>(profile, SeriesAtZero(profile));
  });
}
MERCER_PRECOMPILE(user_radial_node);

}  // namespace detail

struct RadialKernelOptions {
  PerAxis length_scale = 1;
  double variance = 1;
};

/// variance · profile(r). The profile must be positive definite in the points' dimension; if it is a generic lambda,
/// the kernel takes every operator that the profile is smooth enough for.
template <class Scalar = double>
class RadialKernel : public AnyKernel<Scalar> {
 public:
  template <std::invocable<double> Profile>
  explicit RadialKernel(const Profile& profile, const RadialKernelOptions& options = {})
      : AnyKernel<Scalar>(detail::user_radial_node<Scalar>(detail::radial_description("RadialKernel", {}, options),
                                                           erased(profile))) {}

  [[nodiscard]] RadialKernelOptions options() const {
    const Description d = this->describe();
    return {d["length_scale"], d["variance"][0]};
  }

 private:
  template <class Profile>
  static detail::ProfileFunction erased(const Profile& profile) {
    detail::ProfileFunction function{profile};
    if constexpr (std::invocable<Profile, Taylor>) function.series = profile;
    return function;
  }
};

}  // namespace mercer
