// What a trend comes to: the values and the coefficients of its fitted terms, and its known mean.
#pragma once

#include <algorithm>
#include <mercer/core/parallel.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/linalg/products.hpp>
#include <mercer/operators/observations.hpp>
#include <mercer/operators/trend_basis.hpp>
#include <string_view>
#include <utility>
#include <vector>

namespace mercer {

/// Adds H B to `values`, a block of H at a time. Each column of B holds the weights of one trend.
template <class Scalar>
void add_trends(const TrendBasis& basis, const Eigen::MatrixXd& B, const Functionals<Scalar>& rows,
                MatrixRef<Scalar> values) {
  if (basis.size() == 0) return;
  const double work = linalg::product_work(rows.size(), basis.size(), 10 + B.cols());
  parallel_blocks(rows.size(), 2048, work, [&](Index start, Index size) {
    const Eigen::MatrixXd H = trend_columns(basis, rows.segment(start, size));
    values.middleRows(start, size) += linalg::product<double>(H, B).template cast<Scalar>();
  });
}
MERCER_PRECOMPILE(add_trends);

/// The same for one trend.
template <class Scalar>
void add_trend(const TrendBasis& basis, const Vector<Scalar>& b, const Functionals<Scalar>& rows,
               MatrixRef<Scalar> values) {
  add_trends<Scalar>(basis, b.template cast<double>(), rows, values);
}

/// The coefficients of the kept terms as the user would write them: monomials in x itself, then the user's terms.
template <class Scalar>
[[nodiscard]] Vector<Scalar> plain_trend_coefficients(TrendBasis basis, const Vector<Scalar>& weights) {
  Vector<Scalar> coefficients = weights;
  const Index polynomials = std::ssize(basis.monomials);
  basis.terms = {};
  basis.all = polynomials;
  const SharedMatrix<double> origin(Eigen::MatrixXd::Zero(1, basis.centre.size()).eval());
  for (Index k = 0; k < basis.size() && basis.kept[k] < polynomials; ++k) {
    // The coefficient of x^α is ∂^α p(0) / α!.
    const std::vector<int>& axes = basis.monomials[basis.kept[k]];
    double scale = 1;
    for (auto axis = axes.begin(); axis != axes.end(); ++axis) {
      scale /= static_cast<double>(std::count(axes.begin(), axis + 1, *axis));
    }
    const Eigen::MatrixXd slopes = full_trend_matrix(basis, Functionals<double>({{scale, {.axes = axes}}}, origin));
    double sum = 0;
    for (Index j = 0; j < basis.size() && basis.kept[j] < polynomials; ++j) sum += slopes(basis.kept[j]) * weights(j);
    coefficients(k) = static_cast<Scalar>(sum);
  }
  return coefficients;
}
MERCER_PRECOMPILE(plain_trend_coefficients);

/// The functionals applied to the known mean.
template <class Scalar>
[[nodiscard]] Vector<Scalar> known_mean(const Trend& trend, const Functionals<Scalar>& rows) {
  Vector<Scalar> values = Vector<Scalar>::Zero(rows.size());
  if (trend.mean != 0) {
    const TrendBasis constant{
        .monomials = {{}}, .scale = Eigen::VectorXd::Ones(rows.dimension()), .all = 1, .kept = {0}};
    add_trend<Scalar>(constant, Vector<Scalar>::Constant(1, static_cast<Scalar>(trend.mean)), rows, values);
  }
  if (trend.mean_function) {
    const Eigen::MatrixXd outputs = apply_functionals("Trend::known", trend.mean_function, rows);
    if (outputs.cols() != 1) {
      throw InvalidInput("Trend::known: the function's result has size ", outputs.cols(),
                         ", but a mean is one number.");
    }
    values += outputs.cast<Scalar>();
  }
  return values;
}
MERCER_PRECOMPILE(known_mean);

/// The known mean in every row.
template <class Scalar>
[[nodiscard]] Vector<Scalar> known_means(const Trend& trend, const Observations<Scalar>& data) {
  Vector<Scalar> means(data.size());
  for (const auto& [start, block] : data.rows()) means.segment(start, block.size()) = known_mean(trend, block);
  return means;
}

/// The observations less the known mean.
template <class Scalar>
[[nodiscard]] Observations<Scalar> less_known_mean(const Trend& trend, const Observations<Scalar>& data) {
  if (!trend.has_known_mean()) return data;
  return data.transformed([&](ObservedBlock<Scalar> block, Index) {
    block.values = SharedMatrix<Scalar>::of(block.values.view() - known_mean(trend, block.functionals));
    return block;
  });
}

}  // namespace mercer
