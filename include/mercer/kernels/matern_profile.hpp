// The Matérn profile: a polynomial times an exponential for half-integer ν, and a table for any other.
#pragma once

#include <array>
#include <cmath>
#include <memory>
#include <mercer/core/lazy.hpp>
#include <mercer/kernels/calculus/radial_profile.hpp>
#include <mercer/kernels/chunks/bessel.hpp>
#include <mercer/kernels/chunks/laurent.hpp>
#include <mercer/kernels/chunks/octave_table.hpp>
#include <numbers>
#include <vector>

namespace mercer::detail {

/// The g_j for any ν. Each has a table of its logarithm, built on first use, so tails keep their relative accuracy.
template <class T>
class MaternTables {
 public:
  explicit MaternTables(double nu) : nu_(nu) {}

  /// log |g_j|.
  [[nodiscard]] Chunk<T> logarithm(const Chunk<T>& s, int j) const {
    const Order& order = orders_[j].get([&] { return Order(LogMatern(nu_, j)); });
    Chunk<T> result = order.table(s);
    if (s.minCoeff() < OctaveTable<T>::smallest) order.mend_near_zero(s, result);
    return result;
  }

  [[nodiscard]] Chunk<T> derivative(const Chunk<T>& s, int j) const { return from_logarithm(logarithm(s, j), j); }

  /// Looks up the two orders on either side of ν. Away from them, both terms of Bessel's recurrence have one sign:
  /// 2ν g_j + 2(ν − j − 1) g_(j+1) = s g_(j+2).
  void derivatives(const Chunk<T>& s, int first, int last, Chunk<T>* g) const {
    const auto low = static_cast<int>(std::max<double>(first, std::min<double>(std::ceil(nu_) - 1, last - 1)));
    for (int j = low; j <= std::min(low + 1, last); ++j) g[j] = logarithm(s, j);
    for (int j = low; j <= std::min(low + 1, last); ++j) g[j] = from_logarithm(g[j], j);
    for (int j = low - 1; j >= first; --j) g[j] = (0.5 / nu_) * s * g[j + 2] - (nu_ - j - 1) / nu_ * g[j + 1];
    for (int j = low; j + 2 <= last; ++j) g[j + 2] = (2 * nu_ * g[j] + 2 * (nu_ - j - 1) * g[j + 1]) / s;
  }

 private:
  [[nodiscard]] static Chunk<T> from_logarithm(const Chunk<T>& value, int j) {
    return (j % 2 == 0 ? 1.0 : -1.0) * exponential<T>(value.min(700));
  }

  struct Order {
    [[gnu::noinline]] explicit Order(const LogMatern& function)
        : exact(function), table(function, -750), at_zero(function(0)) {}

    [[gnu::noinline]] void mend_near_zero(const Chunk<T>& s, Chunk<T>& result) const {
      for (Index i = 0; i < chunk_size; ++i) {
        if (s(i) >= OctaveTable<T>::smallest) continue;
        const bool level = s(i) == 0 || std::abs(result(i) - at_zero) < 4 * machine_epsilon<T>;
        result(i) = level ? at_zero : exact(s(i));
      }
    }

    LogMatern exact;
    OctaveTable<T> table;
    T at_zero;
  };

  double nu_;
  std::array<Lazy<Order>, 2 * max_operator_order + 3> orders_;
};

template <class Scalar>
[[nodiscard]] KernelPointer<Scalar> matern_power_node(const Description& description);

template <class Scalar>
class MaternProfile final : public RadialProfile<Scalar> {
 public:
  explicit MaternProfile(double nu) : RadialProfile<Scalar>({.smoothness = 2 * nu, .work = 50}), nu_(nu), tables_(nu) {
    if (nu > 11 || std::fmod(nu, 1) != 0.5) return;
    // φ = P(z) e^−z, with the reverse Bessel polynomial of degree p = ν − ½.
    const int p = static_cast<int>(nu);
    Laurent polynomial{{1}};
    for (int i = 0; i < p; ++i) {
      polynomial.coefficients.push_back(polynomial.coefficients.back() * 2 * (p - i) / ((2 * p - i) * (i + 1)));
    }
    polynomials_.push_back(polynomial);
    for (int j = 1; j <= 2 * p + 1; ++j) polynomials_.push_back(polynomials_.back().next(2 * nu, -1, 1, 0, j <= p));
  }

  [[gnu::flatten]] void values(std::span<Chunk<Scalar>> s, Scalar variance) const override {
    // Two short loops overlap in the processor better than one long one.
    if (polynomials_.empty()) {
      for (Chunk<Scalar>& x : s) x = tables_.logarithm(x.template cast<Wide>(), 0).template cast<Scalar>();
      for (Chunk<Scalar>& x : s) x = variance * exponential(x);
    } else {
      for (Chunk<Scalar>& x : s) x = argument(x);
      for (Chunk<Scalar>& z : s) z = variance * (polynomials_[0](z) * exponential<Scalar>(-z));
    }
  }

  [[gnu::flatten]] void derivatives(const Chunk<double>& s, int first, int last, Chunk<double>* g) const override {
    if (polynomials_.empty()) {
      tables_.derivatives(s, first, last, g);
    } else {
      const Chunk<double> z = argument(s);
      const Chunk<double> decay = exponential<double>(-z);
      for (int j = first; j <= last; ++j) g[j] = polynomials_[j](z) * decay;
    }
  }

  /// By central differences in log ν.
  void shape_derivatives(const Chunk<double>& s, int first, int last, Chunk<double>* g) const override {
    for (int j = first; j <= last; ++j) g[j] = (above_.derivative(s, j) - below_.derivative(s, j)) / (2 * nu_step);
  }

  /// (2π/ν)^(d/2) Γ(ν + d/2)/Γ(ν) (1 + ω²/2ν)^−(ν + d/2).
  [[nodiscard]] std::optional<Eigen::ArrayXd> log_density(const Eigen::ArrayXd& squares,
                                                          Index dimension) const override {
    const double half = static_cast<double>(dimension) / 2;
    // The Gammas are integrals about their peaks, at arguments one higher, so that their large factors cancel.
    const double ratio = peak_integral(nu_ + half + 1, 0.0) / peak_integral(nu_ + 1, 0.0);
    const double scale = half * std::log(2 * std::numbers::pi) + std::log(ratio) - half +
                         (nu_ + 1) * std::log1p(half / (nu_ + 1)) + half * std::log1p((half + 1) / nu_) -
                         std::log1p(half / nu_);
    return Eigen::ArrayXd(scale - (nu_ + half) * (squares / (2 * nu_)).log1p());
  }

  [[nodiscard]] KernelPointer<Scalar> power(const Description& description, double beta) const override {
    return matern_power_node<Scalar>({.name = "power", .fields = {{"beta", beta}}, .parts = {description}});
  }

 private:
  using Wide = std::common_type_t<Scalar, double>;  // double, but compiled only where the class is used

  static constexpr double nu_step = 1e-5;

  /// z = √(2ν) r, held where e^−z is already 0 so that the polynomial stays finite.
  template <class T>
  [[nodiscard]] Chunk<T> argument(const Chunk<T>& s) const {
    return (static_cast<T>(2 * nu_) * s).min(T(1e6)).sqrt();
  }

  double nu_;
  std::vector<Laurent> polynomials_;  // g_j e^z, if ν is a small half-integer
  MaternTables<Wide> tables_;
  MaternTables<Wide> above_{nu_ * std::exp(nu_step)};
  MaternTables<Wide> below_{nu_ * std::exp(-nu_step)};
};

}  // namespace mercer::detail
