// The domains Torus, DirichletBox and NeumannBox, and the basis that they share.
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <mercer/core/memory.hpp>
#include <mercer/core/parallel.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/linalg/quadrature.hpp>
#include <mercer/spectral/basis.hpp>
#include <mercer/spectral/box.hpp>
#include <mercer/spectral/box_transform.hpp>
#include <span>
#include <utility>
#include <vector>

namespace mercer {

namespace detail {

template <class Scalar>
class BoxBasis final : public Basis<Scalar> {
 public:
  explicit BoxBasis(BoxModes modes) : modes_(std::move(modes)) {}

  [[nodiscard]] const Eigen::VectorXd& mu() const override { return modes_.mu(); }
  [[nodiscard]] Index dimension() const override { return box().dimension(); }

  [[nodiscard]] Description describe() const override {
    return {box().name(), {{"lower", box().lower()}, {"upper", box().upper()}, {"modes", modes_.highest()}}};
  }

  void check(std::string_view call, const Functionals<Scalar>& rows, Index first_row) const override {
    if (box().is_periodic()) return;
    const View<Scalar> X = rows.points();
    parallel_blocks(X.rows(), 8192, 4 * static_cast<double>(X.size()), [&](Index start, Index size) {
      for (Index axis = 0; axis < X.cols(); ++axis) {
        const double lower = box().lower()[axis];
        const double upper = box().upper()[axis];
        // A point that was meant to be on an edge may have been rounded past it.
        const double slack = 2 * machine_epsilon<Scalar> * std::max(std::abs(lower), std::abs(upper));
        const auto is_outside = [low = lower - slack, high = upper + slack](double x) { return x < low || x > high; };
        const auto x = X.col(axis).segment(start, size);
        const Eigen::Map<const Vector<Scalar>> packed(x.data(), size);
        if (X.innerStride() == 1 && !is_outside(packed.minCoeff()) && !is_outside(packed.maxCoeff())) continue;
        for (Index i = 0; i < size; ++i) {
          if (!is_outside(x(i))) continue;
          throw InvalidInput(call, ": the point in row ", first_row + start + i, " lies outside the ", box().name(),
                             ": its coordinate ", axis, " is ", x(i), ", which is ",
                             std::max(lower - x(i), x(i) - upper), " beyond [", lower, ", ", upper,
                             "]. Take a box that holds every point and query.");
        }
      }
    });
  }

  void fill(const Functionals<Scalar>& rows, std::span<const Index> modes, MatrixRef<double> Psi) const override {
    const std::vector<WaveAction> actions = modes_.actions(rows.terms(), modes);
    if (actions.empty()) Psi.setZero();
    Indices highest(dimension());
    for (const Index mode : modes) {
      for (Index a = 0; a < dimension(); ++a) highest[a] = std::max<Index>(highest[a], std::abs(modes_.wave(a, mode)));
    }
    const Index block = std::clamp<Index>(65536 / (1 + *std::max_element(highest.begin(), highest.end())), 8, 256);
    const double work = 8 * static_cast<double>(Psi.size()) * static_cast<double>(actions.size());
    parallel_blocks(rows.size(), block, work, [&](Index start, Index size) {
      std::vector<Eigen::ArrayXXd> tables;
      for (Index axis = 0; axis < dimension(); ++axis) {
        tables.push_back(
            wave_table(rows.points().col(axis).segment(start, size).template cast<double>(), axis, highest[axis]));
      }
      for (const WaveAction& action : actions) {
        Eigen::ArrayXd coefficient = Eigen::ArrayXd::Ones(size);
        if (action.coefficient >= 0) {
          coefficient = rows.coefficients().col(action.coefficient).segment(start, size).template cast<double>();
        }
        apply(action, tables, coefficient, modes, &action != actions.data(), Psi.middleRows(start, size));
      }
    });
  }

  /// The coefficients as a tensor over the waves, which the waves at the point contract one axis at a time.
  [[nodiscard]] PointSeries<Scalar> point_series(std::span<const Index> modes,
                                                 const Eigen::VectorXd& c) const override {
    const auto lowest = [this](Index axis) {
      return box().boundary() == Boundary::neumann ? 0 : -modes_.highest()[axis];
    };
    Eigen::VectorXd tensor = Eigen::VectorXd::Zero(mu().size());
    for (Index i = 0; i < c.size(); ++i) {
      Index slot = 0;
      for (Index a = 0; a < dimension(); ++a) slot = slot * modes_.wave_count(a) + modes_.wave(a, modes[i]) - lowest(a);
      tensor(slot) = c(i) * modes_.amplitude(modes[i]);
    }
    return [this, lowest, tensor = std::move(tensor)](const Functionals<Scalar>& point) {
      Eigen::MatrixXd rest;
      for (Index a = 0; a < dimension(); ++a) {
        const Index highest = modes_.highest()[a];
        const Index count = modes_.wave_count(a);
        const Eigen::ArrayXXd table = wave_table(point.points().col(a).template cast<double>(), a, highest);
        const Eigen::Map<const Eigen::VectorXd> waves(table.data() + highest + lowest(a), count);
        using Lines = Eigen::Map<const Eigen::MatrixXd>;
        rest = linalg::product<double>(a == 0 ? Lines(tensor.data(), tensor.size() / count, count)
                                              : Lines(rest.data(), rest.size() / count, count),
                                       waves);
      }
      return rest(0);
    };
  }

  [[nodiscard]] Eigen::VectorXd symbol(const Terms& terms, std::span<const Index> modes) const override {
    Eigen::VectorXd p = Eigen::VectorXd::Zero(std::ssize(modes));
    for (const WaveAction& action : modes_.actions(terms, modes)) {
      if (action.odd != std::vector<bool>(dimension())) throw Basis<Scalar>::no_symbol();
      for (Index i = 0; i < p.size(); ++i) p(i) += action.factors(i) / modes_.amplitude(modes[i]);
    }
    return p;
  }

  /// Gauss-Legendre panels along each axis, since a function need not meet the boundary conditions.
  [[nodiscard]] Quadrature quadrature(int level) const override {
    const double refinement = std::pow(4, level / static_cast<double>(dimension()));
    Quadrature rule{Eigen::MatrixXd(1, 0), Eigen::VectorXd::Ones(1)};
    for (Index axis = 0; axis < dimension(); ++axis) {
      const double wanted = refinement * (static_cast<double>(modes_.highest()[axis]) * box().span() / 2 + 8);
      const double panels = std::ceil(wanted / 48);
      const linalg::QuadratureRule panel = linalg::gauss_legendre(static_cast<Index>(std::ceil(wanted / panels)));
      const Index order = panel.nodes.size();
      const Index count = order * static_cast<Index>(panels);
      const Index before = rule.weights.size();
      require_memory("project", "the quadrature rule", 4 * matrix_bytes<double>(before * count, axis + 3), 0,
                     "Use fewer modes or dimensions.");
      Quadrature next{Eigen::MatrixXd(before * count, axis + 1), Eigen::VectorXd(before * count)};
      for (Index j = 0; j < count; ++j) {
        const Index whole_panels = j / order;
        const double fraction = (static_cast<double>(whole_panels) + (panel.nodes(j % order) + 1) / 2) / panels;
        next.nodes.block(j * before, 0, before, axis) = rule.nodes;
        next.nodes.col(axis).segment(j * before, before).setConstant(box().lower()[axis] + box().side(axis) * fraction);
        next.weights.segment(j * before, before) = rule.weights * (panel.weights(j % order) / (2 * panels));
      }
      rule = std::move(next);
    }
    return rule;
  }

  [[nodiscard]] bool has_fast_transform() const override { return dimension() <= linalg::max_nufft_dimension; }

  [[nodiscard]] std::unique_ptr<const FastTransform<Scalar>> fast_transform(
      const Terms& terms, std::span<const Index> modes) const override {
    return has_fast_transform() ? box_transform<Scalar>(modes_, terms, modes)
                                : Basis<Scalar>::fast_transform(terms, modes);
  }

 private:
  [[nodiscard]] const Box& box() const { return modes_.box(); }

  /// Writes an action's share of some rows of Ψ, or adds it, from the tables of their waves.
  void apply(const WaveAction& action, const std::vector<Eigen::ArrayXXd>& tables, const Eigen::ArrayXd& coefficient,
             std::span<const Index> modes, bool add, MatrixRef<double> Psi) const {
    Eigen::ArrayXd product(Psi.rows());
    for (Index i = 0; i < std::ssize(modes); ++i) {
      const auto wave = [&](Index axis) {
        return tables[axis].col(tables[axis].cols() / 2 + modes_.wave(axis, modes[i], action.odd[axis]));
      };
      for (Index axis = 1; axis < dimension(); ++axis) product = (axis == 1 ? coefficient : product) * wave(axis);
      const auto term = action.factors(i) * wave(0) * (dimension() == 1 ? coefficient : product);
      if (add) {
        Psi.col(i).array() += term;
      } else {
        Psi.col(i).array() = term;
      }
    }
  }

  /// Exactly 0 or 1 for a point that only rounding keeps from an edge: a condition there is on the edge itself.
  [[nodiscard]] double fraction_of_side(double x, Index axis) const {
    constexpr double rounding = 4 * machine_epsilon<double>;
    const double fraction = (x - box().lower()[axis]) / box().side(axis);
    if (box().is_periodic()) return std::clamp(fraction, -0x1p52, 0x1p52);  // from there on all numbers are whole
    if (fraction < rounding || x == static_cast<Scalar>(box().lower()[axis])) return 0;
    return fraction > 1 - rounding || x == static_cast<Scalar>(box().upper()[axis]) ? 1 : fraction;
  }

  /// Column highest + w holds wave w at each coordinate. Sines are exactly zero on the edges.
  [[nodiscard]] Eigen::ArrayXXd wave_table(const Eigen::VectorXd& x, Index axis, Index highest) const {
    Eigen::ArrayXXd table(x.size(), 2 * highest + 1);
    const auto cosine = [&](Index k) { return table.col(highest + k); };
    const auto sine = [&](Index k) { return table.col(highest - k); };
    cosine(0).setOnes();
    for (Index i = 0; i < x.size() && highest > 0; ++i) {
      const double fraction = fraction_of_side(x(i), axis);
      const double nearest_edge = std::rint(fraction);
      const double angle = box().span() * (fraction - nearest_edge);
      const double sign = !box().is_periodic() && nearest_edge == 1 ? -1 : 1;
      table(i, highest + 1) = sign * std::cos(angle);
      table(i, highest - 1) = sign * std::sin(angle);
    }
    for (Index k = 2; k <= highest; ++k) {  // by halves, so that the columns do not wait for each other
      cosine(k) = cosine(k / 2) * cosine(k - k / 2) - sine(k / 2) * sine(k - k / 2);
      sine(k) = sine(k / 2) * cosine(k - k / 2) + cosine(k / 2) * sine(k - k / 2);
    }
    return table;
  }

  BoxModes modes_;
};

}  // namespace detail

template <class Scalar>
[[nodiscard]] BasisPointer<Scalar> box_basis(const Box& box, const PerAxis& modes) {
  return std::make_shared<const detail::BoxBasis<Scalar>>(BoxModes(box, modes));
}
MERCER_PRECOMPILE(box_basis);

/// A box as the domain of a SpectralKernel.
template <Boundary Sides>
class BoxDomain : public Box {
 public:
  BoxDomain(const PerAxis& lower, const PerAxis& upper) : Box(Sides, lower, upper) {}

  template <class Scalar>
  [[nodiscard]] BasisPointer<Scalar> basis(const PerAxis& modes) const {
    return box_basis<Scalar>(*this, modes);
  }
};

/// Periodic functions: 1, √2 cos 2πku and √2 sin 2πku for k = 1…modes, where u runs from 0 to 1 along a side.
using Torus = BoxDomain<Boundary::periodic>;

/// Functions that vanish on the boundary: √2 sin πku for k = 1…modes.
using DirichletBox = BoxDomain<Boundary::dirichlet>;

/// Functions with no flux through the boundary: 1 and √2 cos πku for k = 1…modes.
using NeumannBox = BoxDomain<Boundary::neumann>;

}  // namespace mercer
