// What a fit between bounds gives: a function made of its active rows, and worst-case bounds on its error.
#pragma once

#include <memory>
#include <mercer/core/lazy.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/solvers/gram/dense.hpp>
#include <mercer/solvers/gram/posterior.hpp>
#include <string>
#include <utility>

namespace mercer {

template <class Scalar>
struct BoundedFit {
  KernelPointer<Scalar> kernel = {};
  Settings settings = {};
  Observations<Scalar> active = {};  ///< Only their rows and noise are used.
  Vector<Scalar> widths = {};        ///< upper − lower in the active rows.
  Solution<Scalar> solution = {};
};

/// Bounds are no likelihood, so this has a power function but no variance.
template <class Scalar>
class BoundedPosterior final : public Posterior<Scalar> {
 public:
  explicit BoundedPosterior(BoundedFit<Scalar> fit) : fit_(std::move(fit)), rows_(fit_.active.rows()) {
    for (Index k = 0; k < fit_.widths.size(); ++k) {
      if (fit_.widths(k) < infinite) two_sided_.push_back(k);
    }
  }

  [[nodiscard]] const BoundedFit<Scalar>& fit() const { return fit_; }
  [[nodiscard]] const Solution<Scalar>& solution() const override { return fit_.solution; }

  [[nodiscard]] Vector<Scalar> mean(const Functionals<Scalar>& queries) const override {
    Vector<Scalar> values = Vector<Scalar>::Zero(queries.size());
    if (rows_.size() > 0) values = gram_product<Scalar>(*fit_.kernel, queries, rows_, fit_.solution.weights);
    add_trend(fit_.solution.trend, fit_.solution.trend_weights, queries, values);
    return values;
  }

  [[nodiscard]] Vector<Scalar> variance(const Functionals<Scalar>& /*queries*/) const override {
    throw this->refusal("variance");
  }

  [[nodiscard]] Vector<Scalar> paired_covariance(const Functionals<Scalar>& /*a*/,
                                                 const Functionals<Scalar>& /*b*/) const override {
    throw this->refusal("variance_gradient");
  }

  [[nodiscard]] Matrix<Scalar> covariance(const Functionals<Scalar>& /*a*/,
                                          const Functionals<Scalar>& /*b*/) const override {
    throw this->refusal("covariance or sample");
  }

  [[nodiscard]] Vector<Scalar> power_function(const Functionals<Scalar>& queries) const override {
    if (two_sided_.empty() && fit_.solution.trend.size() == 0) {
      return paired_gram(*fit_.kernel, queries, queries).cwiseSqrt();
    }
    return interpolant(queries).power_function(queries);
  }

  /// The error g = f − s has ‖g‖² ≤ ‖f‖² − ‖s‖², since s is a projection, and is within each row's width there.
  [[nodiscard]] Vector<Scalar> error_bound(const Functionals<Scalar>& queries, double norm_of_f,
                                           double eta) const override {
    Vector<Scalar> bound = Posterior<Scalar>::error_bound(queries, norm_of_f, eta);
    if (two_sided_.empty()) return bound;
    const Vector<Scalar> widths = gather_rows<Scalar>(fit_.widths, two_sided_);
    for (Index start = 0; start < queries.size(); start += tile_size) {
      const Functionals<Scalar> block = queries.segment(start, std::min(tile_size, queries.size() - start));
      const Matrix<Scalar> sizes = interpolant(block).cardinal_weights(block).cwiseAbs();
      linalg::add_product<Scalar>(bound.segment(start, block.size()), 1, sizes.transpose(), widths);
    }
    return bound;
  }

 private:
  [[nodiscard]] std::string why_not(std::string_view /*call*/) const override {
    return "Bounds give no probabilities, and the model keeps only its active rows. Use power_function and "
           "error_bound, "
           "or fit again.";
  }

  /// Interpolation on the active rows that are bounded on both sides, which must determine what the queries need.
  [[nodiscard]] const GramPosterior<Scalar>& interpolant(const Functionals<Scalar>& queries) const {
    const auto undetermined = [] {
      return InvalidInput("error_bound: the active rows with two finite bounds do not determine the trend, so the ",
                          "error has no bound. Bound more values on both sides, or fit without the trend.");
    };
    if (std::ssize(two_sided_) < fit_.solution.trend.size()) throw undetermined();
    const PosteriorPointer<Scalar>& posterior = interpolant_.get([&] {
      const Observations<Scalar> data =
          fit_.active.select(two_sided_).with_values(SharedMatrix<Scalar>::of(Vector<Scalar>::Zero(two_sided_.size())));
      const TrendBasis trend = seen_trend("error_bound", fit_.solution.trend, data.rows());
      const auto system = gram_system<Scalar>({fit_.kernel, data, 0, trend, fit_.settings}, 0);
      return gram_posterior<Scalar>(dense_inverse<Scalar>(system, {}), data, 0);
    });
    if (needs_dropped_terms<Scalar>(posterior->solution().trend, queries)) throw undetermined();
    return static_cast<const GramPosterior<Scalar>&>(*posterior);
  }

  BoundedFit<Scalar> fit_;
  Rows<Scalar> rows_;
  Indices two_sided_;
  Lazy<PosteriorPointer<Scalar>> interpolant_;
};

template <class Scalar>
[[nodiscard]] PosteriorPointer<Scalar> bounded_posterior(BoundedFit<Scalar> fit) {
  return std::make_shared<BoundedPosterior<Scalar>>(std::move(fit));
}
MERCER_PRECOMPILE(bounded_posterior);

}  // namespace mercer
