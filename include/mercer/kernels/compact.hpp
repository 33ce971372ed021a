// Kernels that are zero beyond r = 1: Wendland's, and the spherical model of geostatistics.
#pragma once

#include <algorithm>
#include <mercer/kernels/any_kernel.hpp>
#include <mercer/kernels/by_dimension.hpp>
#include <mercer/kernels/calculus/radial_node.hpp>
#include <mercer/kernels/chunks/laurent.hpp>
#include <vector>

namespace mercer {
namespace detail {

/// φ = (1 − r)₊^exponent P(r), and so g_j = (1 − r)₊^(exponent − j) P_j(r).
template <class Scalar>
class TruncatedProfile : public RadialProfile<Scalar> {
 public:
  TruncatedProfile(int exponent, const Laurent& polynomial, int smoothness)
      : RadialProfile<Scalar>({.smoothness = static_cast<double>(smoothness), .support = 1, .work = 30}),
        exponent_(exponent),
        polynomials_{polynomial} {
    for (int j = 1; j <= smoothness; ++j) {
      polynomials_.push_back(polynomials_.back().next(1, j - 1 - exponent, 1, -1, 2 * j < smoothness));
    }
  }

  void values(std::span<Chunk<Scalar>> s, Scalar variance) const override {
    for (Chunk<Scalar>& x : s) x = variance * derivative<Scalar>(x.min(Scalar(1)).sqrt(), x, 0);
  }

  void derivatives(const Chunk<double>& s, int first, int last, Chunk<double>* g) const override {
    const Chunk<double> r = s.min(1.0).sqrt();
    for (int j = first; j <= last; ++j) g[j] = derivative<double>(r, s, j);
  }

 private:
  /// Eigen's fast root of 1 may fall short of 1, so the gap is also held below 1 − s, which it never exceeds.
  template <class T>
  [[nodiscard]] Chunk<T> derivative(const Chunk<T>& r, const Chunk<T>& s, int j) const {
    return integer_power<T>((1 - r).min(1 - s).max(T(0)), exponent_ - j) * polynomials_[j](r);
  }

  int exponent_;
  std::vector<Laurent> polynomials_;
};

/// k times the integral φ ↦ ∫_r^1 t φ(t) dt of (1 − r)^l, where l = ⌊d/2⌋ + k + 1 makes it positive definite.
template <class Scalar>
[[nodiscard]] TruncatedProfile<Scalar> wendland_profile(int k, Index dimension) {
  int exponent = static_cast<int>(dimension / 2) + k + 1;
  std::vector<double> P = {1};
  for (int step = 1; step <= k; ++step) {
    ++exponent;
    std::vector<double> next(step + 2);
    for (int i = step; i >= 0; --i) next[i] = ((i + 1) * next[i + 1] + (i > 0 ? P[i - 1] : 0)) / (exponent + i);
    P.resize(step + 1);
    for (int i = 0; i <= step; ++i) P[i] = next[i] / next[0];
  }
  return {exponent, {P}, 2 * k + 1};
}

template <class Scalar>
class WendlandProfile final : public TruncatedProfile<Scalar> {
 public:
  explicit WendlandProfile(int k) : TruncatedProfile<Scalar>(wendland_profile<Scalar>(k, 3)), k_(k) {}

  [[nodiscard]] const RadialProfile<Scalar>& in_dimension(Index dimension) const override {
    if (dimension <= 3) return *this;
    return higher_.get(dimension, [&] { return wendland_profile<Scalar>(k_, dimension); });
  }

 private:
  int k_;
  ByDimension<TruncatedProfile<Scalar>> higher_;
};

/// 1 − 3r/2 + r³/2 = (1 − r)² (1 + r/2).
template <class Scalar>
class SphericalProfile final : public TruncatedProfile<Scalar> {
 public:
  SphericalProfile() : TruncatedProfile<Scalar>(2, {{1, 0.5}}, 1) {}

  [[nodiscard]] const RadialProfile<Scalar>& in_dimension(Index dimension) const override {
    if (dimension <= 3) return *this;
    throw InvalidInput("Spherical: the points have dimension ", dimension, ", but it is positive definite only up to ",
                       "dimension 3. Use Wendland.");
  }
};

template <class Scalar>
[[nodiscard]] KernelPointer<Scalar> wendland_node(const Description& description) {
  return radial_node<Scalar>(description, [](const Description& d) {
    return std::make_shared<WendlandProfile<Scalar>>(whole_number(d, "smoothness", 0, 8));
  });
}
MERCER_PRECOMPILE(wendland_node);

template <class Scalar>
[[nodiscard]] KernelPointer<Scalar> spherical_node(const Description& description) {
  return radial_node<Scalar>(description,
                             [](const Description&) { return std::make_shared<SphericalProfile<Scalar>>(); });
}
MERCER_PRECOMPILE(spherical_node);

}  // namespace detail

struct WendlandOptions {
  int smoothness = 1;        ///< k: derivatives up to this order can be observed, and the kernel has 2k.
  PerAxis length_scale = 1;  ///< The radius of the support.
  double variance = 1;
};

/// Wendland's φ_(d,k), for the points' dimension d or for 3 if that is more: (1 − r)⁴ (1 + 4r) when k = 1.
template <class Scalar = double>
class Wendland : public AnyKernel<Scalar> {
 public:
  explicit Wendland(const WendlandOptions& options = {})
      : AnyKernel<Scalar>(detail::wendland_node<Scalar>(
            detail::radial_description("Wendland", {{"smoothness", options.smoothness}}, options))) {}

  [[nodiscard]] WendlandOptions options() const {
    const Description d = this->describe();
    return {static_cast<int>(d["smoothness"][0]), d["length_scale"], d["variance"][0]};
  }
};

struct SphericalOptions {
  PerAxis length_scale = 1;  ///< The range.
  double variance = 1;       ///< The partial sill.
};

/// variance · (1 − 3r/2 + r³/2), in up to three dimensions.
template <class Scalar = double>
class Spherical : public AnyKernel<Scalar> {
 public:
  explicit Spherical(const SphericalOptions& options = {})
      : AnyKernel<Scalar>(detail::spherical_node<Scalar>(detail::radial_description("Spherical", {}, options))) {}

  [[nodiscard]] SphericalOptions options() const {
    const Description d = this->describe();
    return {d["length_scale"], d["variance"][0]};
  }
};

}  // namespace mercer
