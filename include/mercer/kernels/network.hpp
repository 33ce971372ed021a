// The kernels of an infinitely wide network with one hidden layer of ReLU^degree units.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <mercer/core/precompiled.hpp>
#include <mercer/kernels/any_kernel.hpp>
#include <mercer/kernels/calculus/angular_tiles.hpp>
#include <mercer/kernels/calculus/closed_form_node.hpp>
#include <numbers>
#include <string>
#include <utility>

namespace mercer {

/// A unit is σ(w·x̃), with σ(z) = max(z, 0)^degree, x̃ = (x / length_scale, 1) and standard normal w.
struct NetworkOptions {
  int degree = 1;            ///< From 0, a step, to 4.
  PerAxis length_scale = 1;  ///< The units' kinks lie at about this distance from the origin.
  double variance = 1;
};

namespace detail {

inline constexpr int max_network_degree = 4;

template <class Scalar>
class NetworkNode final : public ClosedFormNode<Scalar> {
 public:
  explicit NetworkNode(const Description& description)
      : ClosedFormNode<Scalar>(description),
        degree_(whole_number(description, "degree", 0, max_network_degree)),
        tangent_(description.name == "NeuralTangent" && degree_ > 0),
        variance_(description["variance"][0]),
        values_([this](const Angles& angles) { return value(angles); }, degree_),
        kernel_{[this](const Angles& angles, int last, Chunk<double>* g) { profile(angles, last, g); }, degree_,
                description["length_scale"]} {}

  NetworkNode(const NetworkNode&) = delete;  // the profile points to this one
  NetworkNode& operator=(const NetworkNode&) = delete;

  void tile(const Functionals<Scalar>& a, const Functionals<Scalar>& b, MatrixRef<Scalar> out) const override {
    angular_tile<Scalar>(kernel_for(a, b), a, b, out);
  }

  void paired(const Functionals<Scalar>& a, const Functionals<Scalar>& b, MatrixRef<Scalar> out) const override {
    angular_pairs<Scalar>(kernel_for(a, b), a, b, out);
  }

  void add_gradient(const Functionals<Scalar>& a, const Functionals<Scalar>& b, const ConstMatrixRef<Scalar>& W,
                    bool /*smoothness*/, std::span<double> gradient) const override {
    add_angular_gradient<Scalar>(kernel_for(a, b), a, b, W, gradient);
  }

  /// At the tip of a rough kernel the slope is taken as 0.
  void add_point_gradient(const Functionals<Scalar>& a, const Functionals<Scalar>& b, const ConstMatrixRef<Scalar>& W,
                          MatrixRef<double> gradient) const override {
    Matrix<Scalar> slopes(a.size(), b.size());
    for (Index axis = 0; axis < b.dimension(); ++axis) {
      angular_tile<Scalar>(kernel_for(a, b), a, b.differentiated(axis), slopes);
      gradient.col(axis) += slopes.cwiseProduct(W).colwise().sum().transpose().template cast<double>();
    }
  }

  void check(std::string_view call, const Functionals<Scalar>& rows, Index first_row) const override {
    ClosedFormNode<Scalar>::check(call, rows, first_row);
    // k(x, x) is below 1000 · variance · |x̃|^(2 · degree).
    const double room = std::numeric_limits<Scalar>::max() / (1e3 * std::max(1.0, variance_));
    const double limit = std::pow(room, 0.5 / std::max(degree_, 1)) / std::sqrt(rows.dimension() + 1);
    const Eigen::VectorXd lengths = length_scales(rows.dimension());
    for (Index axis = 0; axis < rows.dimension() && rows.size() > 0; ++axis) {
      Index row = 0;
      const double farthest = rows.points().col(axis).cwiseAbs().maxCoeff(&row) / lengths(axis);
      if (farthest <= limit) continue;
      throw InvalidInput(call, ": the point in row ", first_row + row, " is too large for ", this->description(),
                         ", which overflows at ", farthest, " length scales from the origin. Centre the points.");
    }
  }

  [[nodiscard]] KernelPointer<Scalar> rebuilt(const Description& description) const override {
    return std::make_shared<const NetworkNode>(description);
  }

  [[nodiscard]] Eigen::VectorXd length_scales(Index dimension) const override {
    return lengths_by_axis(this->description().name, this->description()["length_scale"], dimension);
  }

 private:
  [[nodiscard]] const AngularKernel& kernel_for(const Functionals<Scalar>& a, const Functionals<Scalar>& b) const {
    const int smoothness = 2 * degree_ + (tangent_ ? -1 : 1);
    if (a.order() + b.order() < smoothness) return kernel_;
    throw InvalidInput(this->description(), " is not smooth enough for operators of order ", a.order(), " and ",
                       b.order(), " on its two arguments: their sum must be below ", smoothness,
                       ". To observe a derivative of order m, or to ask for its variance, ArcCosine needs a degree of ",
                       "at least m, and NeuralTangent m + 1.");
  }

  /// (π − θ)/π.
  static const AngleTable<double>& step_profile() {
    static const AngleTable<double> table(
        [](const Angles& angles) -> Chunk<double> {
          return (1 + angles.sign) / 2 - angles.sign * (2 / std::numbers::pi) * (angles.chord / 2).asin();
        },
        0);
    return table;
  }

  /// Cho and Saul's J_n/π, and its derivatives by t. With q = 1 − t², J_0 = π − θ, J_1 = √q + t J_0,
  /// J_n = (2n − 1) t J_(n−1) + (n − 1)² q J_(n−2) and J_n' = n² J_(n−1). Below J_0 come the derivatives of f = 1/√q,
  /// with q f⁽ᵐ⁺¹⁾ = (2m + 1) t f⁽ᵐ⁾ + m² f⁽ᵐ⁻¹⁾. The tangent kernel's profile is g + t g'.
  void derivatives(const Angles& angles, int last, Chunk<double>* g) const {
    constexpr double parallel = 1e-40;  // an angle far below rounding, whose inverse powers are still finite
    const Chunk<double> t = angles.cosine();
    const Chunk<double> q = angles.squared_sine();
    const Chunk<double> sine = q.sqrt() / std::numbers::pi;
    std::array<Chunk<double>, 2 * max_network_degree + 2> ladder;  // J_n, ..., J_0, f, f', ..., over π
    Chunk<double>* step = ladder.data() + degree_;
    *step = step_profile()(angles);
    if (degree_ > 0) step[-1] = sine + t * *step;
    for (int n = 2; n <= degree_; ++n) step[-n] = (2 * n - 1) * t * step[1 - n] + (n - 1) * (n - 1) * q * step[2 - n];
    const int needed = last + (tangent_ ? 1 : 0);
    if (needed > degree_) {
      const Chunk<double> inverse = (q > parallel).select(q.max(parallel).inverse(), 0.0);
      step[1] = sine * inverse;
      for (int m = 0; m + 1 < needed - degree_; ++m) {
        step[m + 2] = ((2 * m + 1) * t * step[m + 1] + m * m * step[m]) * inverse;
      }
    }
    double factor = variance_;
    for (int j = 0; j <= needed; ++j) {
      ladder[j] *= factor;
      if (j < degree_) factor *= (degree_ - j) * (degree_ - j);
    }
    for (int j = 0; j <= last; ++j)
      g[j] = tangent_ ? Chunk<double>((j + 1) * ladder[j] + t * ladder[j + 1]) : ladder[j];
  }

  [[nodiscard]] Chunk<double> value(const Angles& angles) const {
    Chunk<double> result;
    derivatives(angles, 0, &result);
    return result;
  }

  [[gnu::flatten]] void profile(const Angles& angles, int last, Chunk<double>* g) const {
    if (last > 0) return derivatives(angles, last, g);
    *g = values_(angles);
  }

  int degree_;
  bool tangent_;  // a step has no slope, so its tangent kernel is that of the outer weights alone
  double variance_;
  AngleTable<double> values_;
  AngularKernel kernel_;
};

/// From the description of an ArcCosine or a NeuralTangent.
template <class Scalar>
[[nodiscard]] KernelPointer<Scalar> network_node(const Description& description) {
  return std::make_shared<const NetworkNode<Scalar>>(description);
}
MERCER_PRECOMPILE(network_node);

template <class Scalar>
class NetworkKernel : public AnyKernel<Scalar> {
 public:
  [[nodiscard]] NetworkOptions options() const {
    const Description description = this->describe();
    return {static_cast<int>(description["degree"][0]), description["length_scale"], description["variance"][0]};
  }

 protected:
  NetworkKernel(std::string name, const NetworkOptions& options)
      : AnyKernel<Scalar>(network_node<Scalar>({std::move(name),
                                                {{"degree", options.degree},
                                                 {"length_scale", options.length_scale, Role::length},
                                                 {"variance", options.variance, Role::variance}}})) {}
};

}  // namespace detail

/// 2 · variance · E[σ(w·x̃) σ(w·x̃')] (Cho and Saul): the network whose outer weights alone are trained.
template <class Scalar = double>
class ArcCosine : public detail::NetworkKernel<Scalar> {
 public:
  explicit ArcCosine(const NetworkOptions& options = {}) : detail::NetworkKernel<Scalar>("ArcCosine", options) {}
};

/// ArcCosine plus 2 · variance · x̃·x̃' E[σ'(w·x̃) σ'(w·x̃')]: the network whose two layers are both trained.
template <class Scalar = double>
class NeuralTangent : public detail::NetworkKernel<Scalar> {
 public:
  explicit NeuralTangent(const NetworkOptions& options = {})
      : detail::NetworkKernel<Scalar>("NeuralTangent", options) {}
};

}  // namespace mercer
