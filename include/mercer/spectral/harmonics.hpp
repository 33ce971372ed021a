// Real spherical harmonics of mean square 1, and their tangential derivatives, degree after degree.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <mercer/kernels/chunks/chunk.hpp>
#include <mercer/operators/functionals.hpp>
#include <numbers>
#include <span>
#include <utility>

namespace mercer::detail {

/// Above this, Y_mm underflows at latitudes where Y_lm matters.
inline constexpr int max_sphere_degree = 1800;

/// The most partial derivatives in one term.
inline constexpr int max_sphere_order = 2;

inline void require_sphere_order(const Terms& terms) {
  for (const Term& term : terms) {
    if (std::ssize(term.derivative.axes) <= max_sphere_order) continue;
    throw InvalidInput("Sphere: a term of the operator has ", term.derivative.axes.size(), " partial derivatives, but ",
                       "the limit is ", max_sphere_order, ". For higher orders use laplacian().");
  }
}

[[nodiscard]] constexpr double sphere_mu(Index degree) { return static_cast<double>(degree * (degree + 1)); }

/// Y_lm for m = −l, ..., l at a chunk of points: cos mφ for m ≥ 0 and sin |m|φ for m < 0, with no Condon-Shortley sign.
/// Everything is a polynomial in x, y and z, so the poles are points like any other.
template <class T>
class Harmonics {
 public:
  /// Starts at degree 0. The points are scaled to length 1.
  Harmonics(std::array<Chunk<T>, 3> points, int highest) : x_(std::move(points)), highest_(highest) {
    const Chunk<T> norm = (x_[0].square() + x_[1].square() + x_[2].square()).sqrt();
    for (Chunk<T>& coordinate : x_) coordinate /= norm;
    sign_ = (x_[2] < 0).select(-1.0, Chunk<T>::Ones());
    gap_ = (x_[0].square() + x_[1].square()) / (1 + x_[2].abs());
    storage_.resize(Eigen::NoChange, 4 * row_size());
    value(0, 0).setOnes();
    difference(0).setZero();
  }

  [[nodiscard]] int degree() const { return degree_; }

  /// Goes to the next degree. For each m this is the recurrence on differences of for_each_gegenbauer, rescaled.
  [[gnu::flatten]] void advance() {
    const int l = degree_++;
    const double growth = (2 * l + 3.0) / (2 * l + 1);
    for (int m = 0; m <= l; ++m) {
      const double ratio = std::sqrt(growth * (l + 1 + m) / (l + 1 - m));
      const double share = static_cast<double>(l - m) / (l + 1 + m);
      for (int order = -m; order <= m; order += std::max(2 * m, 1)) {
        const Chunk<T> scaled = ratio * sign_ * value(l, order);
        difference(order) = (ratio * share) * sign_ * difference(order) - (1 + share) * gap_ * scaled;
        value(l + 1, order) = scaled + difference(order);
      }
    }
    // The new orders are the real and imaginary parts of (x + iy)^(l+1).
    const double ratio = l == 0 ? std::numbers::sqrt3 : std::sqrt((2 * l + 3.0) / (2 * l + 2));
    const Chunk<T> sine = l == 0 ? Chunk<T>::Zero() : Chunk<T>(value(l, -l));
    value(l + 1, l + 1) = ratio * (x_[0] * value(l, l) - x_[1] * sine);
    value(l + 1, -l - 1) = ratio * (x_[1] * value(l, l) + x_[0] * sine);
    difference(l + 1).setZero();
    difference(-l - 1).setZero();
  }

  /// Up to two partial derivatives of Y_lm(x/|x|) = |x|⁻ˡ R_lm(x), at the present degree.
  [[nodiscard]] Chunk<T> operator()(int m, std::span<const int> axes) const {
    const int l = degree_;
    if (axes.empty()) return value(l, m);
    const Chunk<T>& first = x_[axes[0]];
    if (axes.size() == 1) return solid(l, m, axes) - l * first * value(l, m);
    const Chunk<T>& second = x_[axes[1]];
    return solid(l, m, axes) - l * (first * solid(l, m, axes.last(1)) + second * solid(l, m, axes.first(1))) +
           l * ((l + 2) * first * second - (axes[0] == axes[1] ? 1 : 0)) * value(l, m);
  }

 private:
  using Storage = Eigen::Array<T, chunk_size, Eigen::Dynamic>;  // three degrees in turn, then the differences

  [[nodiscard]] Index row_size() const { return 2 * highest_ + 1; }
  [[nodiscard]] typename Storage::ColXpr value(int l, int m) { return storage_.col(l % 3 * row_size() + highest_ + m); }
  [[nodiscard]] typename Storage::ColXpr difference(int m) { return storage_.col(3 * row_size() + highest_ + m); }
  [[nodiscard]] Chunk<T> value(int l, int m) const { return storage_.col(l % 3 * row_size() + highest_ + m); }

  /// Derivatives of the homogeneous polynomial R_lm. ∂/∂z keeps the order, and ∂/∂x ± i ∂/∂y raise and lower it.
  // NOLINTNEXTLINE(misc-no-recursion): once for each axis.
  [[nodiscard]] Chunk<T> solid(int l, int m, std::span<const int> axes) const {
    const int k = std::abs(m);
    if (k > l || l < std::ssize(axes)) return Chunk<T>::Zero();
    if (axes.empty()) return value(l, m);
    const std::span<const int> rest = axes.subspan(1);
    const double scale = (2 * l + 1.0) / (2 * l - 1);
    if (axes[0] == 2) return std::sqrt(scale * (l - k) * (l + k)) * solid(l - 1, m, rest);
    const bool along_y = axes[0] == 1;
    const int kind = (m < 0) != along_y ? -1 : 1;  // ∂/∂y exchanges sines and cosines
    const double up = -std::sqrt(scale * (l - k) * (l - k - 1) / (k == 0 ? 2 : 4));
    Chunk<T> sum = up * solid(l - 1, kind * (k + 1), rest);
    if (k > 1 || (k == 1 && kind == 1)) {
      const double down = std::sqrt(scale * (l + k) * (l + k - 1) / (k == 1 ? 2 : 4));
      sum += (along_y ? -down : down) * solid(l - 1, kind * (k - 1), rest);
    }
    return along_y && m < 0 ? Chunk<T>(-sum) : sum;
  }

  std::array<Chunk<T>, 3> x_;
  Chunk<T> sign_;  // of z
  Chunk<T> gap_;   // 1 − |z|
  Storage storage_;
  int highest_;
  int degree_ = 0;
};

}  // namespace mercer::detail
