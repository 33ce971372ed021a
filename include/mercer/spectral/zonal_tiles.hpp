// Gram entries on the sphere by the addition theorem: Σ_m Y_lm(x) Y_lm(y) = (2l + 1) P_l(x·y).
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <deque>
#include <memory>
#include <mercer/core/lazy.hpp>
#include <mercer/kernels/calculus/angular_tiles.hpp>
#include <mercer/spectral/basis.hpp>
#include <mercer/spectral/gegenbauer.hpp>
#include <mercer/spectral/harmonics.hpp>
#include <mutex>
#include <utility>
#include <vector>

namespace mercer::detail {

/// Σ c_l P_l(t) and its derivatives, each tabulated on first use, so that a value costs the same at any degree.
template <class T>
class LegendreSeries {
 public:
  explicit LegendreSeries(Eigen::VectorXd coefficients) : coefficients_(std::move(coefficients)) {}

  [[nodiscard]] const Eigen::VectorXd& coefficients() const { return coefficients_; }

  /// Borrows the series.
  [[nodiscard]] AngularKernel kernel() const {
    return {[this](const Angles& angles, int last, Chunk<T>* g) { evaluate(angles, last, g); }};
  }

 private:
  [[gnu::flatten]] void evaluate(const Angles& angles, int last, Chunk<T>* g) const {
    for (int j = 0; j <= last; ++j) g[j] = tables_[j].get([&] { return tabulate(j); })(angles);
  }

  /// The derivative of order j of P_l is its value at 1 times the polynomial of degree l − j in dimension 3 + 2j.
  [[nodiscard, gnu::noinline]] AngleTable<T> tabulate(int j) const {
    std::vector<double> terms;
    double size = 0;
    double moment = 0;  // a term's error in the table goes as the eighth power of its degree
    for (Index degree = j; degree < coefficients_.size(); ++degree) {
      const auto l = static_cast<double>(degree);
      double term = coefficients_(degree);
      for (int i = 0; i < j; ++i) term *= (l - i) * (l + i + 1) / (2 * (i + 1));
      terms.push_back(term);
      size += std::abs(term);
    }
    if (!(size < infinite)) throw NumericalError("SpectralKernel: the kernel overflows. Scale down the decay.");
    for (Index l = 0; l < std::ssize(terms) && size > 0; ++l) moment += std::abs(terms[l]) / size * std::pow(l + j, 8);
    const auto sum = [&](const Angles& angles) {
      Chunk<T> total = Chunk<T>::Zero();
      for_each_gegenbauer(angles, 3 + 2 * j, std::ssize(terms),
                          [&](Index l, const Chunk<T>& value) { total += terms[l] * value; });
      return total;
    };
    return {sum, std::pow(moment, 0.125)};
  }

  Eigen::VectorXd coefficients_;
  std::array<Lazy<AngleTable<T>>, 2 * max_sphere_order + 1> tables_;
};

/// For a spectrum with one eigenvalue for each degree.
template <class Scalar>
class ZonalTiles final : public FastTiles<Scalar> {
 public:
  /// `coefficients` are the (2l + 1) λ_l.
  explicit ZonalTiles(Eigen::VectorXd coefficients) : plain_(std::move(coefficients)) {}

  void tile(const Functionals<Scalar>& a, const Functionals<Scalar>& b, MatrixRef<Scalar> out) const override {
    sum_over_parts(angular_tile<Scalar>, a, b, out);
  }

  void paired(const Functionals<Scalar>& a, const Functionals<Scalar>& b, MatrixRef<Scalar> out) const override {
    sum_over_parts(angular_pairs<Scalar>, a, b, out);
  }

  [[nodiscard]] double entry_work() const override { return 120; }

 private:
  /// Partial derivatives, taken after multiplying each degree by its symbol.
  struct Part {
    Eigen::VectorXd symbol;
    Terms terms;
  };

  /// All terms with neither a partial derivative nor a variable coefficient make one part.
  [[nodiscard]] std::vector<Part> parts_of(const Terms& terms) const {
    require_sphere_order(terms);
    const Eigen::VectorXd& kept = plain_.coefficients();
    std::vector<Part> parts;
    Eigen::VectorXd diagonal = Eigen::VectorXd::Zero(kept.size());
    for (const Term& term : terms) {
      const Term unscaled{.derivative = term.derivative};
      const Eigen::VectorXd symbol = Eigen::VectorXd::NullaryExpr(
          kept.size(), [&](Index l) { return kept(l) == 0 ? 0 : term_symbol(unscaled, sphere_mu(l)); });
      if (term.derivative.axes.empty() && term.coefficient < 0) {
        diagonal += term.scale * symbol;
        continue;
      }
      auto part = std::find_if(parts.begin(), parts.end(), [&](const Part& other) { return other.symbol == symbol; });
      if (part == parts.end()) part = parts.insert(part, {symbol, {}});
      part->terms.push_back({term.scale, {.axes = term.derivative.axes}, term.coefficient});
    }
    if (parts.empty() || (diagonal.array() != 0).any()) parts.push_back({diagonal, Terms(1)});
    return parts;
  }

  /// Keeps the series of the last few pairs of operators.
  [[nodiscard]] std::shared_ptr<const LegendreSeries<double>> series(const Eigen::VectorXd& coefficients) const {
    constexpr std::size_t capacity = 64;
    const std::scoped_lock lock(mutex_);
    for (const auto& known : recent_) {
      if (known->coefficients() == coefficients) return known;
    }
    if (recent_.size() == capacity) recent_.pop_back();
    return recent_.emplace_front(std::make_shared<const LegendreSeries<double>>(coefficients));
  }

  template <class Fill>
  void sum_over_parts(const Fill& fill, const Functionals<Scalar>& a, const Functionals<Scalar>& b,
                      MatrixRef<Scalar>& out) const {
    if (a.is_value() && b.is_value()) return fill(plain_.kernel(), a, b, out);
    const std::vector<Part> lefts = parts_of(a.terms());
    const std::vector<Part> rights = parts_of(b.terms());
    Matrix<Scalar> more(lefts.size() * rights.size() > 1 ? out.rows() : 0, out.cols());
    for (const Part& left : lefts) {
      for (const Part& right : rights) {
        const bool first = &left == lefts.data() && &right == rights.data();
        const auto both = series(plain_.coefficients().cwiseProduct(left.symbol.cwiseProduct(right.symbol)));
        fill(both->kernel(), a.with_terms(left.terms), b.with_terms(right.terms),
             first ? out : MatrixRef<Scalar>(more));
        if (!first) out += more;
      }
    }
  }

  LegendreSeries<double> plain_;
  mutable std::mutex mutex_;
  mutable std::deque<std::shared_ptr<const LegendreSeries<double>>> recent_;
};

}  // namespace mercer::detail
