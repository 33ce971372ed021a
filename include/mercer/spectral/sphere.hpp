// The unit sphere in R³ as the domain of a SpectralKernel, and its points from longitudes and latitudes.
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <mercer/core/checks.hpp>
#include <mercer/core/indices.hpp>
#include <mercer/core/parallel.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/kernels/calculus/closed_form_node.hpp>
#include <mercer/linalg/quadrature.hpp>
#include <mercer/spectral/basis.hpp>
#include <mercer/spectral/harmonics.hpp>
#include <mercer/spectral/zonal_tiles.hpp>
#include <numbers>

namespace mercer {

namespace detail {

/// Y_lm is mode number l² + l + m.
template <class Scalar>
class SphereBasis final : public Basis<Scalar> {
 public:
  explicit SphereBasis(int highest) : highest_(highest), mu_((highest + 1) * (highest + 1)) {
    for (Index l = 0; l <= highest; ++l) mu_.segment(l * l, 2 * l + 1).setConstant(sphere_mu(l));
  }

  [[nodiscard]] const Eigen::VectorXd& mu() const override { return mu_; }
  [[nodiscard]] Index dimension() const override { return 3; }
  [[nodiscard]] Description describe() const override { return {"Sphere", {{"modes", highest_}}}; }

  void check(std::string_view call, const Functionals<Scalar>& rows, Index first_row) const override {
    require_sphere_order(rows.terms());
    constexpr double slack = 1e-5;  // admits coordinates in float, or printed to six decimals
    const View<Scalar> X = rows.points();
    for (Index i = 0; i < X.rows(); ++i) {
      if (std::abs(X.row(i).squaredNorm() - 1) <= 2 * slack) continue;
      throw InvalidInput(call, ": the point in row ", first_row + i, " lies outside the Sphere: its length is ",
                         std::hypot(X(i, 0), X(i, 1), X(i, 2)), ", but it must be a unit vector. Divide each row by ",
                         "its length, or use unit_vectors(longitude, latitude).");
    }
  }

  void fill(const Functionals<Scalar>& rows, std::span<const Index> modes, MatrixRef<double> Psi) const override {
    require_sphere_order(rows.terms());
    if (Psi.size() == 0) return;
    Indices order = index_range(std::ssize(modes));
    if (!std::is_sorted(modes.begin(), modes.end())) {
      std::sort(order.begin(), order.end(), [&](Index i, Index j) { return modes[i] < modes[j]; });
    }
    const double work = 16 * static_cast<double>(rows.size()) * static_cast<double>(modes[order.back()] + 1);
    parallel_for(block_count(rows.size(), chunk_size), work,
                 [&](Index chunk) { fill_chunk(rows, chunk * chunk_size, modes, order, Psi); });
  }

  /// Gauss-Legendre in z, and equal steps in longitude.
  [[nodiscard]] Quadrature quadrature(int level) const override {
    const Index rings = Index{highest_ + 8} << level;
    const linalg::QuadratureRule heights = linalg::gauss_legendre(rings);
    const auto steps = static_cast<double>(2 * rings);
    Quadrature rule{Eigen::MatrixXd(2 * rings * rings, 3), Eigen::VectorXd(2 * rings * rings)};
    for (Index i = 0; i < rule.weights.size(); ++i) {
      const Index step = i / rings;
      const double longitude = 2 * std::numbers::pi * static_cast<double>(step) / steps;
      const double z = heights.nodes(i % rings);
      const double radius = std::sqrt((1 - z) * (1 + z));
      rule.nodes.row(i) << radius * std::cos(longitude), radius * std::sin(longitude), z;
      rule.weights(i) = heights.weights(i % rings) / (2 * steps);
    }
    return rule;
  }

  /// The addition theorem holds if each degree is kept whole, with one eigenvalue, as under any function of μ.
  [[nodiscard]] std::unique_ptr<const FastTiles<Scalar>> fast_tiles(const Spectrum& spectrum) const override {
    Eigen::VectorXd coefficients = Eigen::VectorXd::Zero(highest_ + 1);
    const Index count = std::ssize(spectrum.modes);
    for (Index first = 0; first < count;) {
      const Index l = degree_of(spectrum.modes[first]);
      for (Index i = 0; i <= 2 * l; ++i) {
        if (first + i == count || spectrum.modes[first + i] != l * l + i) return nullptr;
        if (spectrum.eigenvalues(first + i) != spectrum.eigenvalues(first)) return nullptr;
      }
      coefficients(l) = static_cast<double>(2 * l + 1) * spectrum.eigenvalues(first);
      first += 2 * l + 1;
    }
    return std::make_unique<const ZonalTiles<Scalar>>(std::move(coefficients));
  }

 private:
  static int degree_of(Index mode) { return static_cast<int>(std::sqrt(static_cast<double>(mode))); }

  /// `order` lists the positions in `modes` by increasing mode.
  static void fill_chunk(const Functionals<Scalar>& rows, Index row, std::span<const Index> modes, const Indices& order,
                         MatrixRef<double>& Psi) {
    const Terms& terms = rows.terms();
    std::array<Chunk<double>, 3> points;
    std::vector<Chunk<double>> coefficients(rows.coefficients().cols());
    std::vector<Chunk<double>> weights(terms.size());
    pack_rows(rows.points(), row, points.data());
    pack_rows(rows.coefficients(), row, coefficients.data());
    Harmonics<double> harmonics(points, degree_of(modes[order.back()]));
    Index end_of_degree = 0;
    for (const Index column : order) {
      if (modes[column] >= end_of_degree) {
        const Index l = degree_of(modes[column]);
        end_of_degree = (l + 1) * (l + 1);
        while (harmonics.degree() < l) harmonics.advance();
        for (std::size_t t = 0; t < terms.size(); ++t) {
          weights[t].setConstant(term_symbol(terms[t], sphere_mu(l)));
          if (terms[t].coefficient >= 0) weights[t] *= coefficients[terms[t].coefficient];
        }
      }
      const auto m = static_cast<int>(modes[column] - end_of_degree + harmonics.degree() + 1);
      Chunk<double> sum = Chunk<double>::Zero();
      for (std::size_t t = 0; t < terms.size(); ++t) sum += weights[t] * harmonics(m, terms[t].derivative.axes);
      write_chunk<double>(sum, Psi, row, column);
    }
  }

  int highest_;
  Eigen::VectorXd mu_;
};

}  // namespace detail

template <class Scalar>
[[nodiscard]] BasisPointer<Scalar> sphere_basis(const PerAxis& modes) {
  if (modes.size() != 1) {
    throw InvalidInput("SpectralKernel: modes is required, and on the Sphere it is one number. Give the highest ",
                       "degree, as in {.modes = 64}.");
  }
  const int highest = detail::whole_number({"Sphere", {{"modes", modes}}}, "modes", 0, detail::max_sphere_degree);
  return std::make_shared<const detail::SphereBasis<Scalar>>(highest);
}
MERCER_PRECOMPILE(sphere_basis);

/// Unit vectors in R³. The modes are the real spherical harmonics of degrees 0…modes, with μ = l(l + 1).
/// laplacian() is the Laplace-Beltrami operator, and partial(i) differentiates f(x/|x|): it is component i of the
/// tangential gradient. In a product of the two, the Laplacian acts first.
class Sphere {
 public:
  template <class Scalar>
  [[nodiscard]] BasisPointer<Scalar> basis(const PerAxis& modes) const {
    return sphere_basis<Scalar>(modes);
  }
};

/// A row (x, y, z) for each longitude and latitude, in degrees. The north pole is +z, and longitude 0 is towards +x.
template <DenseExpression Longitudes, DenseExpression Latitudes>
[[nodiscard]] Matrix<ScalarOf<Longitudes>> unit_vectors(const Longitudes& longitude, const Latitudes& latitude) {
  using Scalar = ScalarOf<Longitudes>;
  require_column("unit_vectors", "longitude", longitude, longitude.size());
  require_column("unit_vectors", "latitude", latitude, longitude.size(), "longitudes");
  const Eigen::MatrixXd east = longitude.matrix().template cast<double>();
  const Eigen::MatrixXd north = latitude.matrix().template cast<double>();
  require_finite_entries("unit_vectors", "longitude", view_of(east));
  require_finite_entries("unit_vectors", "latitude", view_of(north));
  constexpr double degree = std::numbers::pi / 180;
  Matrix<Scalar> X(east.size(), 3);
  for (Index i = 0; i < X.rows(); ++i) {
    if (std::abs(north(i)) > 90) {
      throw InvalidInput("unit_vectors: latitude(", i, ") is ", north(i), ", but it must lie between -90 and 90. ",
                         "Give degrees, with the longitude first.");
    }
    // Both are exact where two names mean one point: a turn apart, or at a pole.
    const double wrapped = std::remainder(east(i), 360);
    const double angle = degree * (wrapped == -180 ? 180 : wrapped);
    const double radius = std::sin(degree * (90 - std::abs(north(i))));
    X.row(i) = Eigen::RowVector3d(radius * std::cos(angle), radius * std::sin(angle), std::sin(degree * north(i)))
                   .cast<Scalar>();
  }
  return X;
}

}  // namespace mercer
