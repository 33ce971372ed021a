// The kernel variance · φ(|x − x'| / ℓ) for any profile φ, under any operators.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <memory>
#include <mercer/core/precompiled.hpp>
#include <mercer/kernels/calculus/closed_form_node.hpp>
#include <mercer/kernels/calculus/formula.hpp>
#include <mercer/kernels/calculus/radial_calculus.hpp>
#include <mercer/kernels/calculus/radial_profile.hpp>
#include <utility>
#include <vector>

namespace mercer::detail {

/// Builds the profile from the fields of a description that are neither its length scale nor its variance.
template <class Scalar>
using ProfileMaker = std::function<ProfilePointer<Scalar>(const Description&)>;

/// The length scale and the variance are the fields with those roles, or else 1.
template <class Scalar>
class RadialNode final : public StationaryNode<Scalar> {
 public:
  RadialNode(const Description& description, ProfileMaker<Scalar> make_profile, ProfilePointer<Scalar> profile)
      : StationaryNode<Scalar>(description),
        make_profile_(std::move(make_profile)),
        profile_(profile ? std::move(profile) : make_profile_(description)) {
    for (const Field& field : description.fields) {
      if (field.role == Role::length) lengths_ = field.value;
      if (field.role == Role::variance) variance_ = field.value[0];
    }
    // A finite inverse, so that a difference of 0 stays 0.
    constexpr double largest = std::numeric_limits<Scalar>::max();
    for (const double length : lengths_.values())
      inverse_.push_back(static_cast<Scalar>(std::min(1 / length, largest)));
  }

  void tile(const Functionals<Scalar>& a, const Functionals<Scalar>& b, MatrixRef<Scalar> out) const override {
    if (out.size() == 0) return;
    if (a.is_value() && b.is_value()) return fill_values(a.points(), b.points(), out);
    const Calculus calculus(profile_for(a, b), lengths_, a, b);
    const Tile work(a, b, calculus);
    work.fill(entry(work, calculus), out);
  }

  void check(std::string_view call, const Functionals<Scalar>& rows, Index first_row) const override {
    StationaryNode<Scalar>::check(call, rows, first_row);
    (void)profile_->in_dimension(rows.dimension());
  }

  /// Keeps the profile, and so any tables in it, if only the length scale and the variance have changed.
  [[nodiscard]] KernelPointer<Scalar> rebuilt(const Description& description) const override {
    const std::vector<Field>& fields = this->description().fields;
    const bool same = std::all_of(fields.begin(), fields.end(), [&](const Field& field) {
      return field.role == Role::length || field.role == Role::variance || field.value == description[field.name];
    });
    return std::make_shared<const RadialNode>(description, make_profile_, same ? profile_ : nullptr);
  }

  void add_gradient(const Functionals<Scalar>& a, const Functionals<Scalar>& b, const ConstMatrixRef<Scalar>& W,
                    bool smoothness, std::span<double> gradient) const override {
    if (W.size() == 0 || gradient.empty()) return;
    const Eigen::VectorXd sums = scale_gradient(with_partials_only(a), with_partials_only(b), W);
    const Index d = a.dimension();
    Index p = 0;
    for (const Field& field : this->description().fields) {
      if (field.role == Role::length) {
        for (Index axis = 0; axis < d; ++axis) gradient[p + (lengths_.size() == 1 ? 0 : axis)] += sums(axis);
      } else if (field.role == Role::variance) {
        gradient[p] += sums(d);
      } else if (field.role == Role::shape || (field.role == Role::smoothness && smoothness)) {
        Calculus calculus(profile_for(a, b), lengths_, a, b);
        calculus.differentiate_shape();
        const Tile work(a, b, calculus);
        work.contract({entry(work, calculus)}, W, gradient.subspan(p, 1));
      }
      p += field.role == Role::structure ? 0 : field.value.size();
    }
  }

  /// For plain values ∂k/∂x'_i = −g₁ u_i / ℓ_i. At the tip of a rough kernel it is taken as 0.
  void add_point_gradient(const Functionals<Scalar>& a, const Functionals<Scalar>& b, const ConstMatrixRef<Scalar>& W,
                          MatrixRef<double> gradient) const override {
    if (W.size() == 0) return;
    if (!a.is_value() || !b.is_value()) return KernelNode<Scalar>::add_point_gradient(a, b, W, gradient);
    const Calculus calculus(profile_for(a, b), lengths_, a, b, 1);
    std::vector<Chunk<double>> sums(a.dimension(), Chunk<double>::Zero());
    Index column = 0;
    const auto flush = [&] {
      for (int axis = 0; axis < a.dimension(); ++axis) {
        gradient(column, axis) -= variance_ / lengths_[axis] * sums[axis].sum();
        sums[axis].setZero();
      }
    };
    Tile(a, b, calculus).sweep([&](const Chunk<double>* variables, Index row, Index j) {
      if (j != column) flush();
      column = j;
      const Chunk<double> slopes = read_chunk<Scalar>(W, row, j) * variables[1];
      for (int axis = 0; axis < a.dimension(); ++axis) sums[axis] += slopes * variables[calculus.u(axis)];
    });
    flush();
  }

  [[nodiscard]] int tail_degree() const override { return profile_->traits().tail_degree; }

  [[nodiscard]] KernelPointer<Scalar> power(double beta) const override {
    const KernelPointer<Scalar> known = profile_->power(this->description(), beta);
    return known ? known : KernelNode<Scalar>::power(beta);
  }

  [[nodiscard]] Eigen::VectorXd length_scales(Index dimension) const override {
    return lengths_by_axis(this->description().name, lengths_, dimension);
  }

  [[nodiscard]] Eigen::VectorXd reach(Index dimension, double tolerance) const override {
    const RadialProfile<Scalar>& profile = profile_->in_dimension(dimension);
    if (!profile.traits().decreasing || tolerance <= 0) return profile.traits().support * length_scales(dimension);
    double near = -300;  // bisection on log r
    double far = 300;
    for (int step = 0; step < 40; ++step) {
      const double middle = (near + far) / 2;
      Chunk<double> value;
      profile.derivatives(Chunk<double>::Constant(std::exp(2 * middle)), 0, 0, &value);
      (value(0) > tolerance ? near : far) = middle;
    }
    return std::min(far < 300 ? std::exp(far) : infinite, profile.traits().support) * length_scales(dimension);
  }

  [[nodiscard]] std::optional<Eigen::VectorXd> spectral_density(const Eigen::MatrixXd& frequencies) const override {
    const Index d = frequencies.cols();
    const Eigen::VectorXd lengths = length_scales(d);
    Eigen::ArrayXd squares = Eigen::ArrayXd::Zero(frequencies.rows());
    for (Index axis = 0; axis < d; ++axis) squares += (lengths(axis) * frequencies.col(axis).array()).square();
    const std::optional<Eigen::ArrayXd> logarithms = profile_->in_dimension(d).log_density(squares, d);
    if (!logarithms) return std::nullopt;
    const double scale = std::log(variance_) + lengths.array().log().sum();
    return Eigen::VectorXd(logarithms->unaryExpr([scale](double x) { return std::exp(x + scale); }));
  }

  [[nodiscard]] double entry_work(Index dimension) const override {
    return profile_->traits().work + 3 * static_cast<double>(dimension);
  }

 private:
  using Calculus = RadialCalculus<Scalar>;
  using Tile = FormulaTile<Scalar, Calculus>;

  [[nodiscard]] const RadialProfile<Scalar>& profile_for(const Functionals<Scalar>& a,
                                                         const Functionals<Scalar>& b) const {
    const RadialProfile<Scalar>& profile = profile_->in_dimension(a.dimension());
    if (a.order() + b.order() >= profile.traits().smoothness) {
      throw InvalidInput(this->description(), " is not smooth enough for operators of order ", a.order(), " and ",
                         b.order(), " on its two arguments: their sum must be below ", profile.traits().smoothness,
                         ". To observe a derivative of order m, or to ask for its variance, use a smoother kernel, ",
                         "such as Matern with nu > m.");
    }
    return profile;
  }

  [[nodiscard]] Formula entry(const Tile& work, const Calculus& calculus) const {
    Formula scaled;
    scaled.add(work.formula([&](const auto& left, const auto& right) { return calculus.entry(left, right); }),
               variance_);
    return scaled;
  }

  /// The fast path, which allocates nothing. Coordinates are subtracted before they are scaled.
  [[gnu::flatten]] void fill_values(const View<Scalar>& X, const View<Scalar>& Y, MatrixRef<Scalar>& out) const {
    const Index d = X.cols();
    const RadialProfile<Scalar>& profile = profile_->in_dimension(d);
    const Index step = inverse_.size() == 1 ? 0 : 1;
    const auto pack = [&](Index row, Chunk<Scalar>* columns) { pack_rows(X, row, columns); };
    for_each_panel<Scalar>(X.rows(), d, pack, [&](Index start, Index chunks, const Chunk<Scalar>* panel) {
      std::array<Chunk<Scalar>, panel_chunks> batch;
      const Index columns = panel_chunks / chunks;
      for (Index first = 0; first < Y.rows(); first += columns) {
        const Index last = std::min(first + columns, Y.rows());
        Chunk<Scalar>* next = batch.data();
        for (Index j = first; j < last; ++j) {
          for (const Chunk<Scalar>* x = panel; x != panel + chunks * d; x += d) {
            Chunk<Scalar> s = Chunk<Scalar>::Zero();
            for (Index k = 0; k < d; ++k) s += ((x[k] - Y(j, k)) * inverse_[k * step]).square();
            *next++ = s;
          }
        }
        profile.values({batch.data(), next}, static_cast<Scalar>(variance_));
        next = batch.data();
        for (Index j = first; j < last; ++j) {
          for (Index c = 0; c < chunks; ++c) write_chunk(*next++, out, start + c * chunk_size, j);
        }
      }
    });
  }

  /// Σ W ∂/∂log θ for the length scale of each axis, then for the variance. An entry depends on ℓ_i through its g_j,
  /// which gives −u_i² times one formula that all axes share, and through its factors u_i and 1/ℓ_i.
  [[nodiscard]] Eigen::VectorXd scale_gradient(const Functionals<Scalar>& a, const Functionals<Scalar>& b,
                                               const ConstMatrixRef<Scalar>& W) const {
    const int d = static_cast<int>(a.dimension());
    const Calculus calculus(profile_for(a, b), lengths_, a, b, 1);
    const Tile work(a, b, calculus);
    const Formula value = entry(work, calculus);
    const Formula shared = calculus.raised(value);
    std::vector<Formula> own;
    for (int axis = 0; axis < d && a.order() + b.order() > 0; ++axis) {
      own.push_back(work.formula([&](const Derivative& left, const Derivative& right) {
        const int order = order_along(left, right, axis);
        if (order == 0) return Formula();
        const Formula plain = calculus.entry(left, right);
        Formula result = plain.differentiated([&](int variable, const auto& emit) {
          if (variable == calculus.u(axis)) emit(variance_, {variable});
        });
        result.add(plain, variance_ * order);
        return result;
      }));
    }
    std::vector<Chunk<double>> sums(d + 1, Chunk<double>::Zero());
    work.sweep([&](const Chunk<double>* variables, Index row, Index j) {
      const Chunk<double> weights = read_chunk<Scalar>(W, row, j);
      const Chunk<double> slopes = weights * shared(variables);
      const Chunk<double>* u = variables + calculus.u(0);
      for (int axis = 0; axis < d; ++axis) sums[axis] -= slopes * u[axis] * u[axis];
      for (std::size_t axis = 0; axis < own.size(); ++axis) sums[axis] -= weights * own[axis](variables);
      sums[d] += weights * value(variables);
    });
    return Eigen::VectorXd::NullaryExpr(d + 1, [&](Index p) { return sums[p].sum(); });
  }

  ProfileMaker<Scalar> make_profile_;
  ProfilePointer<Scalar> profile_;
  PerAxis lengths_ = 1;
  double variance_ = 1;
  std::vector<Scalar> inverse_;
};

template <class Scalar>
[[nodiscard]] KernelPointer<Scalar> radial_node(const Description& description, ProfileMaker<Scalar> make_profile) {
  return std::make_shared<const RadialNode<Scalar>>(description, std::move(make_profile), nullptr);
}
MERCER_PRECOMPILE(radial_node);

/// The description of a radial kernel: the fields of its profile, then its length scale and variance.
template <class Options>
[[nodiscard]] Description radial_description(std::string name, std::vector<Field> fields, const Options& options) {
  fields.push_back({"length_scale", options.length_scale, Role::length});
  fields.push_back({"variance", options.variance, Role::variance});
  return {.name = std::move(name), .fields = std::move(fields)};
}

}  // namespace mercer::detail
