// The one piece of derivative code. Every derivative of a closed-form kernel is a polynomial in a few quantities, so a
// kernel states only how to compute those and how each changes; the product rule does the rest, once for a tile.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <mercer/core/types.hpp>
#include <mercer/kernels/chunks/chunk.hpp>
#include <mercer/operators/functionals.hpp>
#include <span>
#include <utility>
#include <vector>

namespace mercer::detail {

/// scale · Π variables[factors]. Factors are multiplied in increasing order, so the one that decays is numbered first.
struct Monomial {
  double scale = 1;
  std::vector<int> factors = {};
};

/// High derivatives along many axes have exponentially many monomials.
[[nodiscard]] inline InvalidInput formula_too_large() {
  return InvalidInput("Operator: it is too large: this kernel's derivative under it would take hours to write out. ",
                      "Lower its order, or apply it along fewer axes.");
}

/// A sum of monomials.
class Formula {
 public:
  Formula() = default;
  Formula(double scale, std::initializer_list<int> factors) { add(Monomial{scale, factors}); }

  [[nodiscard]] const std::vector<Monomial>& monomials() const { return monomials_; }

  /// Adds scale · Π factors · other. Negative factors are left out.
  void add(const Formula& other, double scale = 1, std::initializer_list<int> factors = {}) {
    for (const Monomial& monomial : other.monomials_) add(times(monomial, scale, factors));
  }

  /// The derivative. rule(variable, emit) calls emit(scale, {factors}) for each monomial of the variable's own.
  template <class Rule>
  [[nodiscard]] Formula differentiated(const Rule& rule) const {
    Formula result;
    for (const Monomial& monomial : monomials_) {
      const std::vector<int>& all = monomial.factors;
      for (auto first = all.begin(), last = first; first != all.end(); first = last) {
        last = std::upper_bound(first, all.end(), *first);
        rule(*first, [&](double scale, std::initializer_list<int> factors) {
          Monomial term = times(monomial, scale * static_cast<double>(last - first), factors);
          term.factors.erase(std::find(term.factors.begin(), term.factors.end(), *first));
          result.add(std::move(term));
        });
      }
      if (result.monomials_.size() > most_monomials) throw formula_too_large();
    }
    return result;
  }

  template <class T>
  [[nodiscard, gnu::flatten]] Chunk<T> operator()(const Chunk<T>* variables) const {
    Chunk<T> sum = Chunk<T>::Zero();
    for (const auto& [scale, factors] : monomials_) {
      Chunk<T> product = Chunk<T>::Constant(scale);
      for (const int factor : factors) product *= variables[factor];
      sum += product;
    }
    return sum;
  }

 private:
  static constexpr std::size_t most_monomials = 250'000;

  static Monomial times(const Monomial& monomial, double scale, std::initializer_list<int> factors) {
    Monomial product{scale * monomial.scale};
    std::vector<int>& all = product.factors;
    all.reserve(monomial.factors.size() + factors.size());
    all.assign(monomial.factors.begin(), monomial.factors.end());
    for (const int factor : factors) {
      if (factor >= 0) all.insert(std::upper_bound(all.begin(), all.end(), factor), factor);
    }
    return product;
  }

  void add(Monomial monomial) {
    if (monomial.scale == 0) return;
    const auto place = std::partition_point(monomials_.begin(), monomials_.end(),
                                            [&](const Monomial& other) { return other.factors < monomial.factors; });
    if (place != monomials_.end() && place->factors == monomial.factors) {
      place->scale += monomial.scale;
    } else {
      monomials_.insert(place, std::move(monomial));
    }
  }

  std::vector<Monomial> monomials_;  // ordered by their factors
};

/// How many of the partial derivatives on both sides are along an axis.
[[nodiscard]] inline int order_along(const Derivative& left, const Derivative& right, int axis) {
  return static_cast<int>(std::count(left.axes.begin(), left.axes.end(), axis) +
                          std::count(right.axes.begin(), right.axes.end(), axis));
}

/// The same functionals with their Laplacians written out.
template <class Scalar>
[[nodiscard]] Functionals<Scalar> with_partials_only(const Functionals<Scalar>& rows) {
  return rows.order() < 2 ? rows : rows.with_terms(expand_laplacians(rows.terms(), rows.dimension()));
}

/// Builds and evaluates formulas for the entries a_i b_j k of one tile. The Calculus is the kernel's part:
///   variable_count()        how many variables it has; the operators' coefficients are numbered after them
///   left_points()           a view with a row for each of a's points
///   load(x, j, variables)   computes the variables from a chunk x of those rows and b's point j
template <class Scalar, class Calculus>
class FormulaTile {
 public:
  /// All three are borrowed.
  FormulaTile(const Functionals<Scalar>& a, const Functionals<Scalar>& b, const Calculus& calculus)
      : a_(a), b_(b), calculus_(calculus) {}

  /// The sum over both operators' terms of their coefficients times entry(left derivative, right derivative).
  template <class Entry>
  [[nodiscard]] Formula formula(const Entry& entry) const {
    const auto variable = [](const Term& term, Index first) {
      return static_cast<int>(term.coefficient < 0 ? -1 : first + term.coefficient);
    };
    if (weight_of(a_) * weight_of(b_) > 1e7) throw formula_too_large();
    Formula sum;
    for (const Term& left : a_.terms()) {
      for (const Term& right : b_.terms()) {
        sum.add(entry(left.derivative, right.derivative), left.scale * right.scale,
                {variable(left, first_left()), variable(right, first_right())});
      }
    }
    return sum;
  }

  /// Calls use(variables, row, j) for each chunk of each column.
  template <class Use>
  void sweep(const Use& use) const {
    const auto X = calculus_.left_points();
    const View<Scalar> left = a_.coefficients();
    const View<Scalar> right = b_.coefficients();
    const Index width = X.cols() + left.cols();
    std::vector<Chunk<double>> storage(first_right() + right.cols());
    Chunk<double>* variables = storage.data();
    const auto pack = [&](Index row, Chunk<double>* columns) {
      pack_rows(X, row, columns);
      pack_rows(left, row, columns + X.cols());
    };
    for_each_panel<double>(a_.size(), width, pack, [&](Index start, Index chunks, const Chunk<double>* panel) {
      for (Index j = 0; j < b_.size(); ++j) {
        for (Index k = 0; k < right.cols(); ++k) variables[first_right() + k].setConstant(right(j, k));
        for (Index c = 0; c < chunks; ++c) {
          std::copy_n(panel + c * width + X.cols(), left.cols(), variables + first_left());
          calculus_.load(panel + c * width, j, variables);
          use(variables, start + c * chunk_size, j);
        }
      }
    });
  }

  void fill(const Formula& entry, MatrixRef<Scalar> out) const {
    sweep([&](const Chunk<double>* variables, Index row, Index j) {
      write_chunk<Scalar>(entry(variables).template cast<Scalar>(), out, row, j);
    });
  }

  /// Adds Σ_ij W_ij entries[p] to totals[p].
  void contract(const std::vector<Formula>& entries, const ConstMatrixRef<Scalar>& W, std::span<double> totals) const {
    std::vector<Chunk<double>> sums(entries.size(), Chunk<double>::Zero());
    sweep([&](const Chunk<double>* variables, Index row, Index j) {
      const Chunk<double> weights = read_chunk<Scalar>(W, row, j);
      for (std::size_t p = 0; p < entries.size(); ++p) sums[p] += weights * entries[p](variables);
    });
    for (std::size_t p = 0; p < entries.size(); ++p) totals[p] += sums[p].sum();
  }

 private:
  /// Every two derivatives about double an entry's monomials.
  [[nodiscard]] static double weight_of(const Functionals<Scalar>& rows) {
    double sum = 0;
    for (const Term& term : rows.terms()) sum += 1 << (term.derivative.order() / 2);
    return sum;
  }

  [[nodiscard]] Index first_left() const { return calculus_.variable_count(); }
  [[nodiscard]] Index first_right() const { return first_left() + a_.coefficients().cols(); }

  const Functionals<Scalar>& a_;
  const Functionals<Scalar>& b_;
  const Calculus& calculus_;
};

}  // namespace mercer::detail
