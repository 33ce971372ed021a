// The second source that solvers draw on: a kernel as a finite sum Σ λ_i ψ_i(x) ψ_i(x').
#pragma once

#include <functional>
#include <memory>
#include <mercer/core/progress.hpp>
#include <mercer/core/types.hpp>
#include <mercer/operators/functionals.hpp>
#include <mercer/operators/observations.hpp>
#include <optional>
#include <span>

namespace mercer {

/// ΨᵀWΨ for one block of rows, kept in a form much smaller than the matrix: Fourier moments. It does not involve the
/// λ_i, so it serves every decay. Sums over data are in double whatever the kernel's scalar.
class StructuredNormal {
 public:
  virtual ~StructuredNormal() = default;

  /// Its product with each column of V.
  [[nodiscard]] virtual Eigen::MatrixXd multiply(const Eigen::MatrixXd& V) const = 0;

  [[nodiscard]] virtual Eigen::VectorXd diagonal() const = 0;

  /// Adds `scale` times the lower triangle of its rows and columns `modes` to that of `out`.
  virtual void add_lower_block(std::span<const Index> modes, double scale, MatrixRef<double> out) const = 0;

  /// The numbers that it is linear in. Those of blocks with the same terms add.
  [[nodiscard]] virtual const Eigen::VectorXd& moments() const = 0;

  /// About how many operations `multiply` costs a column.
  [[nodiscard]] virtual double product_work() const = 0;
};

/// What one fast pass over a block gives. W holds the rows' weights.
struct FastSums {
  Eigen::VectorXd moments = {};      ///< For FeatureSource::structured_normal.
  Eigen::MatrixXd projections = {};  ///< ΨᵀW[y, extra]: a column for the values, then one for each extra column.
};

template <class Scalar>
struct FastSumsRequest {
  Functionals<Scalar> rows = {};
  SharedMatrix<Scalar> values = {};
  SharedMatrix<Scalar> weights = {};  ///< One column, or none for weights of 1.
  SharedMatrix<Scalar> extra = {};    ///< Further right-hand sides, such as the terms of a trend.
  double tolerance = 0;
  ProgressCallback progress = {};
};

/// The value of one sum of features at a single point.
template <class Scalar>
using PointSeries = std::function<double(const Functionals<Scalar>& point)>;

/// Every method is const, safe to call from several threads, and threads itself when called outside a parallel region.
template <class Scalar>
class FeatureSource {
 public:
  virtual ~FeatureSource() = default;

  /// The λ_i, all positive. They are the prior variances of the coefficients of the ψ_i.
  [[nodiscard]] virtual const Eigen::VectorXd& eigenvalues() const = 0;

  [[nodiscard]] Index size() const { return eigenvalues().size(); }

  /// Writes Ψ, the functionals applied to the ψ_i: a row for each functional, a column for each i.
  virtual void fill(const Functionals<Scalar>& rows, MatrixRef<double> Psi) const = 0;

  /// Ψ C, if there is an exact way to it that is quicker than `fill`.
  [[nodiscard]] virtual std::optional<Matrix<Scalar>> evaluate_directly(const Functionals<Scalar>& /*rows*/,
                                                                        const Eigen::MatrixXd& /*C*/) const {
    return std::nullopt;
  }

  /// Σ c_i ψ_i, prepared for loops that ask for one value at a time; null if `fill` is as quick. It borrows this.
  [[nodiscard]] virtual PointSeries<Scalar> point_series(const Eigen::VectorXd& /*c*/) const { return nullptr; }

  /// True if the three methods below work for rows with these terms, at a cost a row that does not grow with size().
  [[nodiscard]] virtual bool has_fast_transform(const Functionals<Scalar>& /*rows*/) const { return false; }

  /// Ψ C, to a relative `tolerance`.
  [[nodiscard]] virtual Matrix<Scalar> fast_evaluate(const Functionals<Scalar>& /*rows*/, const Eigen::MatrixXd& /*C*/,
                                                     double /*tolerance*/) const {
    throw no_fast_transform();
  }

  [[nodiscard]] virtual FastSums fast_sums(const FastSumsRequest<Scalar>& /*request*/) const {
    throw no_fast_transform();
  }

  // NOLINTBEGIN(performance-unnecessary-value-param): an override keeps the moments
  /// ΨᵀWΨ of rows with these terms, from the sum of their moments.
  [[nodiscard]] virtual std::shared_ptr<const StructuredNormal> structured_normal(const Terms& /*terms*/,
                                                                                  Eigen::VectorXd /*moments*/) const {
    throw no_fast_transform();
  }
  // NOLINTEND(performance-unnecessary-value-param)

 private:
  static InvalidInput no_fast_transform() { return InvalidInput("These features have no fast transform."); }
};

}  // namespace mercer
