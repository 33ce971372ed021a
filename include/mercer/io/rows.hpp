// Operators, observations and trends in a file.
#pragma once

#include <algorithm>
#include <mercer/io/user_functions.hpp>
#include <mercer/operators/observations.hpp>
#include <mercer/operators/trend_basis.hpp>
#include <utility>
#include <vector>

namespace mercer::io {

template <class Scalar>
void transfer(const Entry& entry, SharedMatrix<Scalar>& shared, const Shape& shape) {
  const SharedMatrix<Scalar> by_columns = shared.view().innerStride() == 1 ? shared : shared.owned();
  const View<Scalar> A = by_columns.view();
  Matrix<Scalar> read;
  entry.array(A.data(), A.rows(), A.cols(), A.outerStride(), shape, [&](Index rows, Index cols) {
    read.resize(rows, cols);
    return read.data();
  });
  if (entry.is_reading()) shared = SharedMatrix<Scalar>(std::move(read));
}

template <class Scalar>
void transfer(const Entry& entry, Derivative::Multiplier& multiplier, const Context<Scalar>& context) {
  constexpr FunctionKind kind{"the symbol of a SpectralOperator", "SpectralOperator(function)"};
  const Eigen::MatrixXd mu = Eigen::Map<const Eigen::VectorXd>(context.mu.data(), std::ssize(context.mu));
  const auto witness = [&](const Derivative::Multiplier& symbol) {
    return witness_of([&](const Eigen::VectorXd& x) -> Eigen::VectorXd { return x.unaryExpr(std::cref(*symbol)); }, mu);
  };
  Witness saved = multiplier ? witness(multiplier) : Witness();
  transfer(entry, saved);
  if (!entry.is_reading()) return;
  const auto& handed = context.functions.multipliers;
  const auto found = std::find_if(handed.begin(), handed.end(),
                                  [&](const auto& symbol) { return agree<Scalar>(saved, witness(symbol)); });
  if (found == handed.end()) throw handed.empty() ? kind.missing(entry) : kind.wrong(entry);
  multiplier = *found;
}

/// Terms that may use `coefficients` columns of variable coefficients.
template <class Scalar>
void transfer(const Entry& entry, Terms& terms, Index coefficients, const Context<Scalar>& context) {
  entry.list(terms, [&](const Entry& item, Term& term) {
    Derivative& derivative = term.derivative;
    item["scale"].finite(term.scale);
    item["coefficient"].within(term.coefficient, -1, coefficients - 1);
    item["axes"].list(derivative.axes, [&](const Entry& axis, int& value) {
      axis.within(value, 0, static_cast<int>(context.dimension() - 1));
    });
    item["laplacians"].within(derivative.laplacians, 0, max_operator_order);
    item["fraction"].finite(derivative.fraction);
    item["symbols"].list(derivative.multipliers, [&](const Entry& symbol, auto& f) { transfer(symbol, f, context); });
    item.require(
        std::is_sorted(derivative.axes.begin(), derivative.axes.end()) && derivative.order() <= max_operator_order,
        "is no derivative");
  });
}

template <class Scalar>
void transfer(const Entry& entry, Functionals<Scalar>& rows, const Context<Scalar>& context) {
  Terms terms = entry.is_reading() ? Terms() : rows.terms();
  SharedMatrix<Scalar> points(rows.points());
  SharedMatrix<Scalar> coefficients(rows.coefficients());
  transfer(entry["points"], points, {any_size, context.dimension()});
  if (entry.has("coefficients", coefficients.cols() > 0)) {
    transfer(entry["coefficients"], coefficients, {points.rows(), any_size});
  }
  entry.require(points.rows() > 0, "has no rows");
  transfer(entry["terms"], terms, coefficients.cols(), context);
  if (!entry.is_reading()) return;
  rows = {std::move(terms), points, coefficients};
  context.kernel->check("load", rows, 0);
}

template <class Scalar>
void transfer(const Entry& entry, Rows<Scalar>& rows, const Context<Scalar>& context) {
  std::vector<Functionals<Scalar>> blocks;
  for (const auto& block : rows) blocks.push_back(block.functionals);
  entry.list(blocks, [&](const Entry& item, Functionals<Scalar>& block) {
    transfer(item, block, context);
    if (entry.is_reading()) rows.append(block);
  });
}

template <class Scalar>
void transfer(const Entry& entry, Observations<Scalar>& data, const Context<Scalar>& context) {
  std::vector<ObservedBlock<Scalar>> blocks = data.blocks();
  entry.list(blocks, [&](const Entry& item, ObservedBlock<Scalar>& block) {
    transfer(item, block.functionals, context);
    transfer(item["values"], block.values, {block.size(), 1});
    item.optional("noise", block.noise, [](const Entry& noise, double& variance) { noise.finite(variance, 0); });
    if (item.has("noise_by_row", block.noise_by_row.cols() > 0)) {
      transfer(item["noise_by_row"], block.noise_by_row, {block.size(), 1});
      item.require(block.noise_by_row.view().minCoeff() >= 0, "has a negative noise");
    }
    if (entry.is_reading()) data += Observations<Scalar>(block);
  });
}

/// The monomials follow from their degree.
template <class Scalar>
void transfer(const Entry& entry, TrendBasis& basis, Context<Scalar>& context) {
  constexpr FunctionKind kind{"the terms of Trend::basis", "Trend::basis(function)"};
  Trend trend{basis.monomials.empty() ? -1 : static_cast<int>(basis.monomials.back().size()), basis.terms};
  entry["degree"].within(trend.degree, -1, max_trend_terms);
  transfer_function<Scalar>(entry, "terms", kind, trend.terms, context.functions.trend_terms, context.probes);
  if (trend.degree < 0 && !trend.terms) return;
  entry["centre"].matrix(basis.centre, {context.dimension()});
  entry["scale"].matrix(basis.scale, {context.dimension()});
  if (entry.is_reading()) {
    TrendBasis all = all_trend_terms<Scalar>(trend, -1, {basis.centre, basis.centre});
    basis = {std::move(all.monomials), basis.centre, basis.scale, trend.terms, all.all};
  }
  entry["kept"].distinct_indices(basis.kept, any_size, basis.all);
  if (entry.has("unseen", basis.unseen.size() > 0)) entry["unseen"].matrix(basis.unseen, {basis.all, any_size});
  entry.require(basis.unseen.cols() <= basis.all, "has too many unseen terms");
}

}  // namespace mercer::io
