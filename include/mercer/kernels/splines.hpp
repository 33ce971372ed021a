// Polyharmonic splines. They have no length scale, and are positive definite only together with a polynomial tail.
#pragma once

#include <limits>
#include <mercer/kernels/any_kernel.hpp>
#include <mercer/kernels/calculus/radial_node.hpp>
#include <mercer/kernels/chunks/logarithm.hpp>

namespace mercer {
namespace detail {

/// φ = ±r^m for odd m, and ±r^m log r for even m. Each g_j is r^(m − 2j) (a + b log r).
template <class Scalar>
class PolyharmonicProfile final : public RadialProfile<Scalar> {
 public:
  explicit PolyharmonicProfile(int degree)
      : RadialProfile<Scalar>(
            {.smoothness = static_cast<double>(degree), .decreasing = false, .tail_degree = degree / 2}),
        degree_(degree),
        sign_(degree / 2 % 2 == 1 ? 1 : -1) {}

  [[gnu::flatten]] void values(std::span<Chunk<Scalar>> s, Scalar variance) const override {
    const auto scale = static_cast<Scalar>(sign_ * variance);
    if (degree_ / 2 == 1) {  // thin-plate and cubic, in a loop that stays in registers
      for (Chunk<Scalar>& x : s) x *= scale * odd_part(x);
    } else {
      for (Chunk<Scalar>& x : s) x = scale * integer_power(x, degree_ / 2) * odd_part(x);
    }
  }

  void derivatives(const Chunk<double>& s, int first, int last, Chunk<double>* g) const override {
    const Chunk<double> odd = odd_part(s);
    double times_odd = sign_;
    double plain = 0;
    for (int j = 0; j <= last; ++j) {
      const int power = degree_ / 2 - j;
      if (j >= first) {
        g[j] = times_odd * odd + plain;
        if (power >= 0) g[j] *= integer_power(s, power);
        if (power < 0) g[j] /= integer_power(s, -power);
      }
      plain = degree_ % 2 == 0 ? 2 * power * plain + times_odd : 0;
      times_odd *= degree_ - 2 * j;
    }
  }

 private:
  /// r, or log r held finite at 0: the factor that is not a power of r².
  template <class T>
  [[nodiscard]] Chunk<T> odd_part(const Chunk<T>& s) const {
    if (degree_ % 2 == 1) return s.sqrt();
    return T(0.5) * logarithm<T>(s.max(std::numeric_limits<T>::min()));
  }

  int degree_;
  double sign_;
};

template <class Scalar>
[[nodiscard]] KernelPointer<Scalar> polyharmonic_node(const Description& description) {
  return radial_node<Scalar>(description, [](const Description& d) {
    return std::make_shared<PolyharmonicProfile<Scalar>>(whole_number(d, "degree", 1, 15));
  });
}
MERCER_PRECOMPILE(polyharmonic_node);

}  // namespace detail

struct PolyharmonicOptions {
  int degree = 3;
  double variance = 1;  ///< A factor, which matters only beside noise or another kernel.
};

/// r^degree for an odd degree and r^degree log r for an even one, signed to be conditionally positive definite. It
/// raises the trend to the degree ⌊degree / 2⌋.
template <class Scalar = double>
class Polyharmonic : public AnyKernel<Scalar> {
 public:
  explicit Polyharmonic(const PolyharmonicOptions& options = {})
      : AnyKernel<Scalar>(detail::polyharmonic_node<Scalar>(
            {"Polyharmonic", {{"degree", options.degree}, {"variance", options.variance, Role::variance}}})) {}

  [[nodiscard]] PolyharmonicOptions options() const {
    const Description d = this->describe();
    return {static_cast<int>(d["degree"][0]), d["variance"][0]};
  }
};

/// r³. In one dimension its interpolant is the natural cubic spline.
template <class Scalar = double>
class Cubic : public Polyharmonic<Scalar> {
 public:
  Cubic() : Polyharmonic<Scalar>({.degree = 3}) {}
};

/// r² log r. In two dimensions its interpolant has the least bending energy.
template <class Scalar = double>
class ThinPlate : public Polyharmonic<Scalar> {
 public:
  ThinPlate() : Polyharmonic<Scalar>({.degree = 2}) {}
};

}  // namespace mercer
