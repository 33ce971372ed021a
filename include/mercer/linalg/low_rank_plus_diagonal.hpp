// The preconditioner P = L Lᵀ + D, for a tall L and a diagonal D, inverted by Woodbury's identity.
#pragma once

#include <algorithm>
#include <cstdint>
#include <mercer/core/errors.hpp>
#include <mercer/core/random.hpp>
#include <mercer/linalg/cholesky.hpp>
#include <mercer/linalg/products.hpp>
#include <type_traits>
#include <utility>

namespace mercer::linalg {

template <class Scalar>
class LowRankPlusDiagonal {
 public:
  /// The identity subtracts terms as large as L Lᵀ to leave one as small as D, so D is raised to what rounding allows.
  LowRankPlusDiagonal(Matrix<Scalar> L, const Vector<Scalar>& diagonal) : F_(std::move(L)) {
    constexpr double margin = std::is_same_v<Scalar, float> ? 16 : 1000;
    const auto floor = static_cast<Scalar>(margin * machine_epsilon<Scalar> * std::max<double>(F_.squaredNorm(), 1));
    root_ = diagonal.cwiseMax(floor).cwiseSqrt();
    F_.array().colwise() /= root_.array();
    core_ = Matrix<Scalar>::Identity(F_.cols(), F_.cols());
    add_lower_product<Scalar>(core_, 1, F_.transpose(), F_);
    if (!factor_cholesky<Scalar>(core_)) throw NumericalError("The preconditioner is not finite. Rescale the data.");
  }

  /// P⁻¹ V.
  [[nodiscard]] Matrix<Scalar> solve(const Matrix<Scalar>& V) const {
    Matrix<Scalar> X = V.array().colwise() / root_.array();
    Matrix<Scalar> small = product<Scalar>(F_.transpose(), X);
    solve_cholesky<Scalar>(core_, small);
    add_product<Scalar>(X, -1, F_, small);
    return X.array().colwise() / root_.array();
  }

  /// The relative error of `solve`.
  [[nodiscard]] double rounding() const { return machine_epsilon<Scalar> * F_.squaredNorm(); }

  [[nodiscard]] double log_determinant() const {
    return linalg::log_determinant<Scalar>(core_) + 2 * root_.template cast<double>().array().log().sum();
  }

  /// Random columns z with E z zᵀ = P.
  [[nodiscard]] Matrix<Scalar> draw(Index count, std::uint64_t seed) const {
    const Matrix<Scalar> signs = random_signs<Scalar>(F_.rows() + F_.cols(), count, seed);
    Matrix<Scalar> Z = signs.topRows(F_.rows());
    add_product<Scalar>(Z, 1, F_, signs.bottomRows(F_.cols()));
    return root_.asDiagonal() * Z;
  }

 private:
  Matrix<Scalar> F_;     // D^−½ L
  Vector<Scalar> root_;  // D^½
  Matrix<Scalar> core_;  // the Cholesky factor of I + FᵀF
};

}  // namespace mercer::linalg
