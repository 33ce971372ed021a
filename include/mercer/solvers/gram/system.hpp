// The system (G + N) c + H b = y, Hᵀc = 0, reduced to a positive definite one in the contrasts.
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <mercer/core/gather.hpp>
#include <mercer/core/memory.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/kernels/gram.hpp>
#include <mercer/linalg/cholesky.hpp>
#include <mercer/operators/bounding_box.hpp>
#include <mercer/operators/duplicates.hpp>
#include <mercer/operators/trend_basis.hpp>
#include <mercer/solvers/gram/contrasts.hpp>
#include <mercer/solvers/problem.hpp>
#include <vector>

namespace mercer {

template <class Scalar>
struct GramSystem {
  KernelPointer<Scalar> kernel = {};
  TrendBasis trend = {};
  Settings settings = {};
  Rows<Scalar> rows = {};
  Vector<Scalar> noise = {};
  Vector<Scalar> deviation = {};  ///< The scale of each row, √(G_ii + N_ii); 0 if it is only rounding.
  std::vector<Duplicate> duplicates = {};

  Indices anchors = {};
  Rows<Scalar> anchor_rows = {};
  Eigen::MatrixXd anchor_inverse = {};  ///< The inverse of the anchors' rows of H.
  Matrix<Scalar> anchor_gram = {};      ///< With their noise.

  Indices active = {};  ///< The rows that have a contrast: all but anchors, duplicates and rows that see nothing.
  Contrasts<Scalar> contrasts = {};
  Vector<Scalar> active_noise = {};
  Vector<Scalar> unit = {};  ///< One over the size of the terms in each contrast: scales the diagonal to at most 1.

  [[nodiscard]] Index size() const { return rows.size(); }

  [[nodiscard]] Contrasts<Scalar> contrasts_of(const Rows<Scalar>& functionals) const {
    Contrasts<Scalar> result{functionals, Matrix<Scalar>(functionals.size(), 0), Matrix<Scalar>(functionals.size(), 0)};
    if (anchors.empty()) return result;
    const Eigen::MatrixXd H = trend_matrix(trend, functionals).template cast<double>();
    result.Lambda = linalg::product<double>(H, anchor_inverse).template cast<Scalar>();
    result.B = gram_matrix(*kernel, functionals, anchor_rows);
    linalg::add_product<Scalar>(result.B, -0.5, result.Lambda, anchor_gram);
    return result;
  }

  /// ZᵀY: the contrasts of columns of values.
  [[nodiscard]] Matrix<Scalar> reduce(const ConstMatrixRef<Scalar>& Y) const {
    Matrix<Scalar> reduced = gather_rows<Scalar>(Y, active);
    linalg::add_product<Scalar>(reduced, -1, contrasts.Lambda, gather_rows<Scalar>(Y, anchors));
    return reduced;
  }

  /// Z U: the weights on all rows, from weights on the contrasts.
  [[nodiscard]] Matrix<Scalar> expand(const ConstMatrixRef<Scalar>& U) const {
    Matrix<Scalar> C = Matrix<Scalar>::Zero(size(), U.cols());
    scatter_rows<Scalar>(U, active, C);
    scatter_rows<Scalar>(-linalg::product<Scalar>(contrasts.Lambda.transpose(), U), anchors, C);
    return C;
  }

  /// The most by which the terms of a contrast exceed its own row. Their rounding grows as its square.
  [[nodiscard]] double leverage() const {
    if (anchors.empty() || active.empty()) return 1;
    const Eigen::ArrayXd shares = gather_rows<Scalar>(deviation, active).cwiseProduct(unit).template cast<double>();
    return 1 / (shares > 0).select(shares, 1).minCoeff();
  }

  /// log|ZᵀZ|, by which the contrasts' determinant exceeds that in an orthonormal basis.
  [[nodiscard]] double log_basis_volume() const {
    const Eigen::MatrixXd Lambda = contrasts.Lambda.template cast<double>();
    Eigen::MatrixXd small = linalg::product<double>(Lambda.transpose(), Lambda);
    small.diagonal().array() += 1;
    if (!linalg::factor_cholesky<double>(small)) throw NumericalError("The trend's terms overflow at the data.");
    return linalg::log_determinant<double>(small);
  }
};

namespace detail {

/// √|G_ii|, with a typical entry where that says nothing, and 0 where it is rounding beside the operator elsewhere.
template <class Scalar>
Vector<Scalar> prior_deviations(const KernelNode<Scalar>& kernel, const Rows<Scalar>& rows) {
  Vector<Scalar> variance = gram_diagonal(kernel, rows).cwiseAbs();
  const auto largest = std::max_element(rows.begin(), rows.end(), [](const auto& a, const auto& b) {
    return a.functionals.size() < b.functionals.size();
  });
  const BoundingBox box = kernel.tail_degree() >= 0 ? bounding_box(rows) : BoundingBox();
  for (const auto& [start, block] : rows) {
    auto own = variance.segment(start, block.size());
    if (kernel.tail_degree() >= 0) {  // a spline vanishes at r = 0, and grows
      for (const Eigen::VectorXd& corner : {box.lower, box.centre(), box.upper}) {
        const Matrix<Scalar> far = corner.cast<Scalar>().transpose().replicate(block.size(), 1);
        own = own.cwiseMax(paired_gram(kernel, block, block.at(SharedMatrix<Scalar>(far))).cwiseAbs());
      }
    }
    Scalar typical = own.maxCoeff();
    if (start != largest->start) {
      const Matrix<Scalar> inside = largest->functionals.points().row(largest->functionals.size() / 2);
      const Functionals<Scalar> moved = block.segment(0, 1).at(SharedMatrix<Scalar>(inside));
      typical = std::max(typical, paired_gram(kernel, moved, moved)(0));
    }
    own = (own.array() < std::pow(64 * machine_epsilon<Scalar>, 2) * typical).select(Scalar(0), own);
  }
  return variance.cwiseSqrt();
}

/// Gaussian elimination on the columns of H, pivoting on the row that tells most about each term.
template <class Scalar>
void choose_anchors(GramSystem<Scalar>& system) {
  Eigen::MatrixXd H = trend_matrix(system.trend, system.rows).template cast<double>();
  const double least = std::max(1e-20 * system.deviation.maxCoeff(), 1e-150);
  Eigen::VectorXd precision = system.deviation.template cast<double>().cwiseMax(least).cwiseInverse();
  for (const Duplicate& duplicate : system.duplicates) precision(duplicate.row) = 0;
  Eigen::MatrixXd& T = system.anchor_inverse = Eigen::MatrixXd::Identity(H.cols(), H.cols());
  for (Index j = 0; j < H.cols(); ++j) {
    Index anchor = 0;
    H.col(j).cwiseAbs().cwiseProduct(precision).maxCoeff(&anchor);
    system.anchors.push_back(anchor);
    precision(anchor) = 0;
    const double pivot = H(anchor, j);
    T.col(j) /= pivot;
    H.col(j) /= pivot;
    for (Index k = 0; k < H.cols(); ++k) {
      const double share = k == j ? 0 : H(anchor, k);
      T.col(k) -= share * T.col(j);
      H.col(k) -= share * H.col(j);
    }
  }
}

}  // namespace detail

/// For a solver that holds the trend's terms at every row, a few times over.
template <class Scalar>
void require_trend_memory(const Problem<Scalar>& problem) {
  require_memory(problem.settings.call, "the matrix of the trend's terms",
                 4 * matrix_bytes<double>(problem.data.size(), problem.trend.size()), problem.settings.memory_limit,
                 "Lower the trend's degree, or use Vfe.");
}

/// The system for data that borrow nothing, with pooled noise `noise`. If the data begin with the rows of `earlier`, it
/// keeps their contrasts.
template <class Scalar>
[[nodiscard]] std::shared_ptr<const GramSystem<Scalar>> gram_system(const Problem<Scalar>& problem, double noise,
                                                                    const GramSystem<Scalar>* earlier = nullptr) {
  require_trend_memory(problem);
  auto result = std::make_shared<GramSystem<Scalar>>();
  GramSystem<Scalar>& system = *result;
  system = {problem.kernel, problem.trend, problem.settings.kept(), problem.data.rows(), problem.data.noise(noise)};
  system.deviation = detail::prior_deviations(*system.kernel, system.rows);
  system.deviation = (system.deviation.cwiseAbs2() + system.noise).cwiseSqrt();
  if (!system.deviation.allFinite()) {
    throw NumericalError(problem.settings.call, ": the kernel is not finite at the data. Rescale the points.");
  }
  if (system.noise.minCoeff() == 0) system.duplicates = find_duplicates(system.rows, system.noise);

  if (earlier != nullptr) {
    system.anchors = earlier->anchors;
    system.anchor_inverse = earlier->anchor_inverse;
    system.deviation.head(earlier->size()) = earlier->deviation;
  } else if (system.trend.size() > 0) {
    detail::choose_anchors(system);
  }
  system.anchor_rows = system.rows.select(system.anchors);
  system.anchor_gram = gram_matrix(*system.kernel, system.anchor_rows, system.anchor_rows);
  system.anchor_gram.diagonal() += gather_rows<Scalar>(system.noise, system.anchors);

  Contrasts<Scalar> all = system.contrasts_of(system.rows);
  Vector<Scalar> magnitude = system.deviation;
  for (Index k = 0; k < std::ssize(system.anchors); ++k) {
    magnitude += all.Lambda.col(k).cwiseAbs() * system.deviation(system.anchors[k]);
  }
  for (const Index anchor : system.anchors) magnitude(anchor) = 0;
  for (const Duplicate& duplicate : system.duplicates) magnitude(duplicate.row) = 0;
  system.active.reserve(system.size());
  for (Index i = 0; i < system.size(); ++i) {
    if (magnitude(i) > 0) system.active.push_back(i);
  }
  system.contrasts = std::ssize(system.active) == system.size() ? std::move(all) : all.select(system.active);
  system.active_noise = gather_rows<Scalar>(system.noise, system.active);
  system.unit = gather_rows<Scalar>(magnitude, system.active).cwiseInverse();
  return result;
}
MERCER_PRECOMPILE(gram_system);

}  // namespace mercer
