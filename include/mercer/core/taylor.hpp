// A truncated Taylor series in several variables, which differentiates users' generic lambdas.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <compare>
#include <mercer/core/errors.hpp>
#include <mercer/core/types.hpp>
#include <span>
#include <vector>

namespace mercer {

/// The monomials t^β with β ≤ α, entry by entry: all that ∂^α needs. β is stored in mixed radix, so that the index of a
/// product is the sum of its factors'.
class TaylorShape {
 public:
  static constexpr int capacity = 32;

  /// `orders` is α.
  explicit TaylorShape(std::span<const int> orders) {
    for (const int order : orders) {
      strides_.push_back(size_);
      size_ *= order + 1;
      degree_ += order;
      factorial_ *= std::tgamma(order + 1);
      if (size_ > capacity) {
        throw InvalidInput("A derivative of a user's function is of too high an order: the product of (order + 1) ",
                           "over the axes may be at most ", capacity, ".");
      }
    }
    const auto fits = [&](int i, int j) {
      for (std::size_t v = 0; v < orders.size(); ++v) {
        if (i / strides_[v] % (orders[v] + 1) + j / strides_[v] % (orders[v] + 1) > orders[v]) return false;
      }
      return true;
    };
    for (int i = 0; i < size_; ++i) {
      for (int j = 0; j < size_; ++j) {
        if (fits(i, j)) pairs_.push_back({i, j});
      }
    }
  }

 private:
  friend class Taylor;

  int size_ = 1;
  int degree_ = 0;
  double factorial_ = 1;
  std::vector<int> strides_;
  std::vector<std::array<int, 2>> pairs_;  // the monomials whose product is kept
};

/// Behaves as a double. Call its functions unqualified, as `sin(x)` after `using std::sin`.
class Taylor {
 public:
  Taylor(double value = 0) { terms_[0] = value; }

  /// value + t_variable, whose order in the shape must not be 0. The shape must outlive every result.
  Taylor(double value, const TaylorShape& shape, int variable) : Taylor(value, &shape) {
    terms_[shape.strides_[variable]] = 1;
  }

  [[nodiscard]] double value() const { return terms_[0]; }

  /// The coefficient of t^k, for a series in one variable.
  [[nodiscard]] double operator[](int k) const { return k < size() ? terms_[k] : 0; }

  /// ∂^α, for the whole α of the shape.
  [[nodiscard]] double derivative() const { return shape_ != nullptr ? terms_[size() - 1] * shape_->factorial_ : 0; }

  friend Taylor operator+(const Taylor& a, const Taylor& b) {
    Taylor sum = a.shape_ != nullptr ? a : b;
    const Taylor& other = a.shape_ != nullptr ? b : a;
    for (int i = 0; i < other.size(); ++i) sum.terms_[i] += other.terms_[i];
    return sum;
  }

  friend Taylor operator*(const Taylor& a, const Taylor& b) { return a.times(b); }
  friend Taylor operator+(const Taylor& a) { return a; }
  friend Taylor operator-(const Taylor& a) { return a.scaled(-1); }
  friend Taylor operator-(const Taylor& a, const Taylor& b) { return a + -b; }
  friend Taylor operator/(const Taylor& a, const Taylor& b) { return a * pow(b, -1.0); }
  Taylor& operator+=(const Taylor& b) { return *this = *this + b; }
  Taylor& operator-=(const Taylor& b) { return *this = *this - b; }
  Taylor& operator*=(const Taylor& b) { return *this = *this * b; }
  Taylor& operator/=(const Taylor& b) { return *this = *this / b; }

  friend bool operator==(const Taylor& a, const Taylor& b) { return a.value() == b.value(); }
  friend std::partial_ordering operator<=>(const Taylor& a, const Taylor& b) { return a.value() <=> b.value(); }

  friend Taylor pow(const Taylor& a, double p) {
    return a.composed([&, falling = 1.0](int k) mutable {
      falling *= k > 0 ? p - k + 1 : 1;
      return falling == 0 ? 0 : falling * std::pow(a.value(), p - k);
    });
  }
  friend Taylor pow(const Taylor& a, const Taylor& b) {
    return b.shape_ == nullptr ? pow(a, b.value()) : exp(b * log(a));
  }
  friend Taylor sqrt(const Taylor& a) { return pow(a, 0.5); }
  friend Taylor hypot(const Taylor& a, const Taylor& b) { return sqrt(a * a + b * b); }
  friend Taylor abs(const Taylor& a) { return a.value() < 0 ? -a : a; }
  friend Taylor max(const Taylor& a, const Taylor& b) { return a > b ? a : b; }
  friend Taylor min(const Taylor& a, const Taylor& b) { return a < b ? a : b; }

  friend Taylor exp(const Taylor& a) {
    return a.composed([value = std::exp(a.value())](int) { return value; });
  }
  friend Taylor log(const Taylor& a) {
    return a.composed([&](int k) { return k == 0 ? std::log(a.value()) : -std::tgamma(k) * std::pow(-a.value(), -k); });
  }
  friend Taylor log1p(const Taylor& a) { return log(1 + a).with_value(std::log1p(a.value())); }
  friend Taylor expm1(const Taylor& a) { return exp(a).with_value(std::expm1(a.value())); }

  friend Taylor sin(const Taylor& a) { return a.periodic(std::sin(a.value()), std::cos(a.value()), -1); }
  friend Taylor cos(const Taylor& a) { return a.periodic(std::cos(a.value()), -std::sin(a.value()), -1); }
  friend Taylor sinh(const Taylor& a) { return a.periodic(std::sinh(a.value()), std::cosh(a.value()), 1); }
  friend Taylor cosh(const Taylor& a) { return a.periodic(std::cosh(a.value()), std::sinh(a.value()), 1); }
  friend Taylor tan(const Taylor& a) { return sin(a) / cos(a); }
  friend Taylor tanh(const Taylor& a) {
    const double t = std::tanh(a.value());  // the addition formula cannot overflow
    const Taylor step = sinh(a - a.value()) / cosh(a - a.value());
    return (t + step) / (1 + t * step);
  }
  friend Taylor atan2(const Taylor& y, const Taylor& x) {
    // The angle from the value's direction has a tangent that starts at 0, where the series of atan is simple.
    const Taylor tangent = (y * x.value() - x * y.value()) / (x * x.value() + y * y.value());
    const Taylor turn = tangent.composed([](int k) { return k % 2 == 0 ? 0 : (2 - k % 4) * std::tgamma(k); });
    return turn.with_value(std::atan2(y.value(), x.value()));
  }
  friend Taylor atan(const Taylor& a) { return atan2(a, Taylor(1)); }
  friend Taylor asin(const Taylor& a) { return atan2(a, sqrt(1 - a * a)); }
  friend Taylor acos(const Taylor& a) { return atan2(sqrt(1 - a * a), a); }

 private:
  Taylor(double value, const TaylorShape* shape) : shape_(shape) { terms_[0] = value; }

  [[nodiscard]] Taylor times(const Taylor& b) const {
    if (shape_ == nullptr) return b.scaled(value());
    if (b.shape_ == nullptr) return scaled(b.value());
    Taylor product(0, shape_);
    for (const auto& [i, j] : shape_->pairs_) product.terms_[i + j] += terms_[i] * b.terms_[j];
    return product;
  }

  [[nodiscard]] int size() const { return shape_ != nullptr ? shape_->size_ : 1; }

  [[nodiscard]] Taylor scaled(double factor) const {
    Taylor result = *this;
    for (int i = 0; i < size(); ++i) result.terms_[i] *= factor;
    return result;
  }

  [[nodiscard]] Taylor with_value(double value) const {
    Taylor result = *this;
    result.terms_[0] = value;
    return result;
  }

  /// f(this) = Σ f⁽ᵏ⁾ (this − value)ᵏ / k!, where derivative(k) is f⁽ᵏ⁾ at the value and is called for k = 0, 1, ….
  template <class Derivatives>
  [[nodiscard]] Taylor composed(Derivatives derivative) const {
    Taylor result(derivative(0), shape_);
    const Taylor step = with_value(0);
    Taylor power = 1;
    for (int k = 1; shape_ != nullptr && k <= shape_->degree_; ++k) {
      power = (power * step).scaled(1.0 / k);
      const double factor = derivative(k);
      // An infinite derivative must not spoil the lower terms, which it does not reach.
      for (int i = 1; i < size(); ++i) result.terms_[i] += power.terms_[i] == 0 ? 0 : factor * power.terms_[i];
    }
    return result;
  }

  /// f(this) for f'' = sign · f.
  [[nodiscard]] Taylor periodic(double value, double slope, double sign) const {
    return composed([=](int k) { return (k % 4 < 2 ? 1 : sign) * (k % 2 == 0 ? value : slope); });
  }

  const TaylorShape* shape_ = nullptr;  // null for a constant
  std::array<double, TaylorShape::capacity> terms_{};
};

}  // namespace mercer

// NOLINTBEGIN(readability-identifier-naming): Eigen fixes these names.
template <>
struct Eigen::NumTraits<mercer::Taylor> : Eigen::NumTraits<double> {
  using Real = mercer::Taylor;
  using NonInteger = mercer::Taylor;
  using Nested = mercer::Taylor;
  using Literal = double;
  enum { RequireInitialization = 1, ReadCost = 8, AddCost = 16, MulCost = 64 };
};
// NOLINTEND(readability-identifier-naming)

template <class Operation>
struct Eigen::ScalarBinaryOpTraits<mercer::Taylor, double, Operation> {
  using ReturnType = mercer::Taylor;
};

template <class Operation>
struct Eigen::ScalarBinaryOpTraits<double, mercer::Taylor, Operation> {
  using ReturnType = mercer::Taylor;
};
