// The least squares problem that the sums pose, for any pooled noise s.
//
// The unknowns u are the coefficients less the origin, in units of their prior deviations. With u₀ the origin, minimise
//     |u₀ + u|² over the modes + |r − Φ u|² / s over the pooled rows + |r − Φ u|² over the weighted rows
// subject to the exact rows. A kept noisy row is a constraint too, with one more unknown e: its error in units of σ.
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <mercer/core/precompiled.hpp>
#include <mercer/linalg/pivoted_qr.hpp>
#include <mercer/solvers/weight_space/feature_model.hpp>
#include <mercer/solvers/weight_space/normal_matrix.hpp>
#include <utility>

namespace mercer::weight_space {

/// A failure that more accurate sums may cure.
class PoorCondition : public NumericalError {
 public:
  explicit PoorCondition(std::string_view call)
      : NumericalError(call, ": the system's condition is too poor for the accuracy of its sums. Allow more noise (a ",
                       "larger gamma or noise_variance), take fewer modes, or lower the tolerance.") {}
};

template <class Real>
struct System {
  std::shared_ptr<const Sums> sums;
  Settings settings;
  double miss_tolerance;                             ///< By how much of their scale constraints may be missed.
  double (*scale_of)(double raw, double detrended);  ///< exact_row_scale, for the scalar of the data.
  Vector<Real> scale;  ///< √λ_i, then a deviation for each term of the trend that is at least its posterior one.
  /// The terms that kept rows see. The sums alone may not determine them, so a factor lends them a prior of variance 1.
  Indices lent;
  NormalMatrix<Real> pooled;
  NormalMatrix<Real> own;
  Indices exact_rows = {};  ///< Among the kept rows.
  Indices noisy_rows = {};
  linalg::PivotedQr<Real> exact = {};  ///< Of the exact rows, as columns.

  [[nodiscard]] Index size() const { return scale.size(); }
  [[nodiscard]] Index modes() const { return sums->modes(); }
  [[nodiscard]] bool has_sums() const { return !pooled.empty() || !own.empty(); }
  [[nodiscard]] Vector<Real> origin() const { return sums->origin.cwiseQuotient(scale); }

  /// Φ of some kept rows, a column each.
  [[nodiscard]] Matrix<Real> kept_columns(const Indices& rows) const {
    Matrix<Real> columns(size(), std::ssize(rows));
    for (Index j = 0; j < columns.cols(); ++j) {
      columns.col(j) = scale.cwiseProduct(sums->kept.columns.col(rows[j]).head(size()));
    }
    return columns;
  }

  /// r of all the kept rows.
  [[nodiscard]] Vector<Real> kept_values() const {
    return sums->kept.size() == 0 ? Vector<Real>() : Vector<Real>(sums->kept.columns.row(size()).transpose());
  }

  /// 1 for each kept noisy row that is pooled, and 0 for the others.
  [[nodiscard]] Vector<Real> pooled_mask() const {
    Vector<Real> mask(std::ssize(noisy_rows));
    for (Index i = 0; i < mask.size(); ++i) mask(i) = sums->kept.labels[noisy_rows[i]].noise == Noise::pooled;
    return mask;
  }

  /// The diagonal of ΦᵀΦ over all pooled rows, for the modes.
  [[nodiscard]] Vector<Real> pooled_diagonal() const {
    const Matrix<Real> kept = kept_columns(sums->kept.where(Noise::pooled));
    return (pooled.diagonal() + kept.rowwise().squaredNorm()).head(modes());
  }

  /// The likely error of an entry of the sums, relative to the diagonal. A transform's errors are aliases, whose signs
  /// vary from row to row.
  [[nodiscard]] double sums_error() const {
    const double averaging = std::sqrt(static_cast<double>(modes()) / static_cast<double>(sums->totals.rows));
    return std::max(8 * machine_epsilon<Real>, sums->totals.transform_error * std::clamp(averaging / 4, 0.01, 0.25));
  }
};

template <class Real>
using SystemPointer = std::shared_ptr<const System<Real>>;

/// `noise` is the pooled variance, or 0 if it is not yet known.
template <class Scalar>
[[nodiscard]] SystemPointer<double> system_of(const FeatureModel<Scalar>& model, std::shared_ptr<const Sums> sums,
                                              double noise) {
  const Index modes = model.modes();
  const KeptRows& kept = sums->kept;
  const Eigen::VectorXd& lambda = model.features->eigenvalues();
  Eigen::VectorXd scale = Eigen::VectorXd::Ones(model.unknowns());
  scale.head(modes) = lambda.cwiseSqrt();

  // Rows with covariance C know the weight of a term h at least as well as the variance trace(C) / |h|².
  Indices lent;
  Eigen::ArrayXd variance(scale.size() > modes ? kept.size() : 0);
  for (Index i = 0; i < variance.size(); ++i) {
    const Noise kind = kept.labels[i].noise;
    variance(i) = kept.columns.col(i).head(modes).cwiseAbs2().dot(lambda) + (kind == Noise::pooled ? noise : 0) +
                  (kind == Noise::own ? 1 : 0);
    if (variance(i) == 0) variance(i) = lambda.sum();
  }
  for (Index j = modes; j < scale.size() && kept.size() > 0; ++j) {
    const Eigen::ArrayXd squares = kept.columns.row(j).transpose().array().square();
    if (squares.sum() == 0) continue;
    scale(j) = std::sqrt((squares > 0).select(variance, 0).sum() / squares.sum());
    lent.push_back(j);
  }

  System<double> system{sums,
                        model.settings.kept(),
                        exact_row_tolerance<Scalar>,
                        exact_row_scale<Scalar>,
                        scale,
                        std::move(lent),
                        {*model.features, sums->pooled, scale},
                        {*model.features, sums->own, scale},
                        kept.where(Noise::exact)};
  for (Index i = 0; i < kept.size(); ++i) {
    if (kept.labels[i].noise != Noise::exact) system.noisy_rows.push_back(i);
  }
  // What is left of a row must stand clear of the rounding in its value, as well as that in its features.
  const double tolerance = std::max(512 * machine_epsilon<double>, 8 * machine_epsilon<Scalar>);
  system.exact = linalg::pivoted_qr(system.kept_columns(system.exact_rows), tolerance, model.settings.progress);
  return std::make_shared<const System<double>>(std::move(system));
}
MERCER_PRECOMPILE(system_of);

}  // namespace mercer::weight_space
