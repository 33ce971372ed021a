// The exact solver for a kernel with compact support: sparse Cholesky of G + N, with the trend taken out afterwards.
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <mercer/core/gather.hpp>
#include <mercer/core/lazy.hpp>
#include <mercer/core/memory.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/linalg/sparse/frontal_cholesky.hpp>
#include <mercer/solvers/gram/dense.hpp>
#include <mercer/solvers/gram/inverse.hpp>
#include <mercer/solvers/metric.hpp>
#include <mercer/solvers/posterior.hpp>
#include <optional>
#include <utility>

namespace mercer {

/// With S = G + N on the anchors and the active rows, and H the trend, the weights for values y are (S⁻¹ − V Vᵀ) y.
template <class Scalar>
struct CompactFactor {
  Vector<Scalar> unit = {};                     ///< Scales S to a unit diagonal; 0 for rows that are not in it.
  linalg::FrontalCholesky<Scalar> factor = {};  ///< Of the scaled matrix.
  Matrix<Scalar> trend_root = {};               ///< C, with C Cᵀ = Hᵀ S⁻¹ H, for the H that is I at the anchors.
  Matrix<Scalar> V = {};                        ///< S⁻¹ H C⁻ᵀ.
};

template <class Scalar>
[[nodiscard]] InversePointer<Scalar> compact_inverse(SystemPointer<Scalar> system, const ProgressCallback& progress);

/// Throws InvalidInput if the kernel has no compact support.
template <class Scalar>
[[nodiscard]] Eigen::VectorXd support_of(std::string_view call, const KernelNode<Scalar>& kernel, Index dimension) {
  Eigen::VectorXd support = kernel.reach(dimension, 0);
  if (support.minCoeff() < infinite && kernel.tail_degree() < 0) return support;
  throw InvalidInput(call, ": ", kernel.describe(), " has no compact support. Use Wendland or Spherical, multiply ",
                     "the kernel by one of them, or use Vecchia.");
}

template <class Scalar>
class CompactInverse final : public GramInverse<Scalar> {
  using Base = GramInverse<Scalar>;

 public:
  /// The factor is left for its first use: a loaded model predicts without it.
  explicit CompactInverse(SystemPointer<Scalar> pointer)
      : Base(std::move(pointer)),
        metric_{bounding_box(system().rows).centre(),
                support_of(system().settings.call, *system().kernel, system().rows.dimension())},
        points_(metric_.coordinates(system().rows)),
        fronts_(linalg::dissect(points_, kept_rows())) {}

  /// Null if a pivot is of the size of rounding.
  [[nodiscard]] static InversePointer<Scalar> plain(SystemPointer<Scalar> pointer, const ProgressCallback& progress) {
    auto inverse = std::make_shared<CompactInverse>(std::move(pointer));
    return inverse->factor(progress) ? inverse : nullptr;
  }

  [[nodiscard]] const CompactFactor<Scalar>& state() const {
    const std::optional<CompactFactor<Scalar>>& found = factor({});
    if (!found) throw poor_condition(system().settings.call);
    return *found;
  }

  [[nodiscard]] static NumericalError poor_condition(std::string_view call) {
    return NumericalError(call, ": the system's condition is too poor for a sparse factor. Allow for noise, shorten ",
                          "the support, or remove points that nearly coincide.");
  }

  void prepare() const override { (void)state(); }

  [[nodiscard]] typename Base::Solved solve(const Matrix<Scalar>& B,
                                            const ProgressCallback& /*progress*/) const override {
    Matrix<Scalar> Y = Matrix<Scalar>::Zero(system().size(), B.cols());
    scatter_rows<Scalar>(B, system().active, Y);
    Matrix<Scalar> C = without_trend(state(), Y);
    linalg::add_product<Scalar>(C, -1, state().V, linalg::product<Scalar>(state().V.transpose(), Y));
    double least = 1;  // every pivot is above the least eigenvalue
    for (const Matrix<Scalar>& L : state().factor.columns) least = std::min<double>(least, L.diagonal().minCoeff());
    return {gather_rows<Scalar>(C, system().active), {.solver = Solver::sparse, .condition = 1 / (least * least)}};
  }

  [[nodiscard]] Estimate log_determinant() const override {
    const Eigen::ArrayXd unit = state().unit.template cast<double>();
    return {state().factor.log_determinant() - 2 * (unit > 0).select(unit, 1).log().sum() +
            linalg::log_determinant<Scalar>(state().trend_root)};
  }

  /// Hands `use` the entries of S⁻¹ − V Vᵀ for each front.
  void for_inverse_fronts(const linalg::FrontBlock<Scalar>& use) const {
    linalg::for_inverse_fronts<Scalar>(state().factor, [&](Index f, MatrixRef<Scalar> block) {
      const linalg::Front& front = fronts_[f];
      const Vector<Scalar> unit = gather_rows<Scalar>(state().unit, front.members);
      for (Index j = 0; j < front.own; ++j) block.col(j).array() *= unit.array() * unit(j);
      const Matrix<Scalar> V = gather_rows<Scalar>(state().V, front.members);
      linalg::add_product<Scalar>(block, -1, V, V.topRows(front.own).transpose());
      use(f, block);
    });
  }

  [[nodiscard]] Vector<Scalar> diagonal() const override {
    Vector<Scalar> all = Vector<Scalar>::Zero(system().size());
    for_inverse_fronts([&](Index f, MatrixRef<Scalar> block) {
      scatter_rows<Scalar>(block.diagonal(), fronts_[f].own_members(), all);
    });
    return gather_rows<Scalar>(all, system().active);
  }

  [[nodiscard]] Vector<Scalar> explained(const Vector<Scalar>& weights) const override {
    return times_near(system().rows, weights);
  }

  [[nodiscard]] Vector<Scalar> explained(const Functionals<Scalar>& queries,
                                         const Vector<Scalar>& weights) const override {
    return times_near(queries, weights);
  }

  /// Universal kriging: k − kᵀS⁻¹k + |C⁻¹h − Vᵀk|².
  [[nodiscard]] std::optional<Vector<Scalar>> variance(const Functionals<Scalar>& queries) const override {
    prepare();
    const Vector<Scalar> prior = paired_gram(*system().kernel, queries, queries);
    Vector<Scalar> result = prior;
    for_groups(queries, 192, [&](std::span<const Index> chosen, const Rows<Scalar>& some, const BoundingBox& box) {
      const auto fill = [&](Index f, MatrixRef<Scalar> out) {
        const std::span<const Index> own = fronts_[f].own_members();
        fill_gram(*system().kernel, some, system().rows.select(own), out);
        for (Index j = 0; j < out.cols(); ++j) out.col(j) *= state().unit(own[j]);
      };
      Vector<Scalar> change = -linalg::inverse_quadratic_forms<Scalar>(state().factor, box, some.size(), fill);
      if (state().V.cols() > 0) {
        Matrix<Scalar> missed = system().contrasts_of(some).Lambda;
        linalg::solve_rows<Scalar>(state().trend_root, linalg::Triangle::transposed, missed);
        change += (missed - times_near(some, box, state().V)).rowwise().squaredNorm();
      }
      for (Index i = 0; i < some.size(); ++i) result(chosen[i]) += change(i);
    });
    return clamp_variances<Scalar>(std::move(result), prior);
  }

  [[nodiscard]] InversePointer<Scalar> for_system(SystemPointer<Scalar> other, bool /*extends*/) const override {
    return compact_inverse<Scalar>(std::move(other), {});
  }

  /// Sparse factors cannot pivot, so this is the dense one, if the rows are few enough.
  [[nodiscard]] static InversePointer<Scalar> pivoted(SystemPointer<Scalar> pointer) {
    constexpr Index most_rows = 10'000;
    return pointer->size() > most_rows ? nullptr : DenseInverse<Scalar>::pivoted(std::move(pointer), {});
  }

  [[nodiscard]] InversePointer<Scalar> more_careful() const override { return pivoted(this->system_pointer()); }

 private:
  using Base::system;

  [[nodiscard]] Indices kept_rows() const {
    Indices kept = system().active;
    kept.insert(kept.end(), system().anchors.begin(), system().anchors.end());
    std::sort(kept.begin(), kept.end());
    return kept;
  }

  [[nodiscard]] const std::optional<CompactFactor<Scalar>>& factor(const ProgressCallback& progress) const {
    return factor_.get([&] { return factored(progress); });
  }

  [[nodiscard]] std::optional<CompactFactor<Scalar>> factored(const ProgressCallback& progress) const {
    const Settings& settings = system().settings;
    CompactFactor<Scalar> result{.unit = Vector<Scalar>::Zero(system().size()), .factor = {fronts_}};
    for (const Index row : kept_rows()) result.unit(row) = 1 / system().deviation(row);
    require_memory(settings.call, "the sparse factor", sizeof(Scalar) * linalg::frontal_entries(fronts_),
                   settings.memory_limit, "Shorten the kernel's support, or use Vecchia.");

    const auto fill = [&](Index f, MatrixRef<Scalar> out) {
      const linalg::Front& front = fronts_[f];
      fill_gram(*system().kernel, system().rows.select(front.members), system().rows.select(front.own_members()), out);
      const Vector<Scalar> unit = gather_rows<Scalar>(result.unit, front.members);
      for (Index j = 0; j < front.own; ++j) {
        out(j, j) += system().noise(front.members[j]);
        out.col(j).array() *= unit.array() * unit(j);
      }
    };
    if (!linalg::factor_fronts<Scalar>(result.factor, fill, 32 * machine_epsilon<Scalar>, progress))
      return std::nullopt;

    const auto p = std::ssize(system().anchors);
    Matrix<Scalar> H = Matrix<Scalar>::Zero(system().size(), p);
    scatter_rows<Scalar>(system().contrasts.Lambda, system().active, H);
    scatter_rows<Scalar>(Matrix<Scalar>::Identity(p, p), system().anchors, H);
    result.V = without_trend(result, H);
    result.trend_root = linalg::product<Scalar>(H.transpose(), result.V);
    if (!linalg::factor_cholesky<Scalar>(result.trend_root)) return std::nullopt;
    if (p > 0) linalg::solve_rows<Scalar>(result.trend_root, linalg::Triangle::transposed, result.V);
    return result;
  }

  /// S⁻¹ Y.
  static Matrix<Scalar> without_trend(const CompactFactor<Scalar>& state, const Matrix<Scalar>& Y) {
    Matrix<Scalar> X = state.unit.asDiagonal() * Y;
    if (X.cols() > 0) linalg::solve_fronts<Scalar>(state.factor, X);
    return state.unit.asDiagonal() * X;
  }

  /// Calls use(row numbers, rows, their box) on all threads, for groups of queries that lie close together.
  template <class Use>
  void for_groups(const Rows<Scalar>& queries, Index group, const Use& use) const {
    const Eigen::MatrixXd points = metric_.coordinates(queries);
    Indices order = linalg::spatial_order(points);
    parallel_blocks(queries.size(), group, 1e4 * static_cast<double>(queries.size()), [&](Index start, Index size) {
      const std::span<Index> chosen = std::span(order).subspan(start, size);
      std::sort(chosen.begin(), chosen.end());
      use(chosen, queries.select(chosen), BoundingBox::of(gather_columns(points, chosen)));
    });
  }

  /// G C for queries within a box.
  [[nodiscard]] Matrix<Scalar> times_near(const Rows<Scalar>& queries, const BoundingBox& box,
                                          const ConstMatrixRef<Scalar>& C) const {
    const Indices near = linalg::points_in_reach(fronts_, points_, box);
    if (near.empty()) return Matrix<Scalar>::Zero(queries.size(), C.cols());
    return gram_product<Scalar>(*system().kernel, queries, system().rows.select(near), gather_rows<Scalar>(C, near));
  }

  [[nodiscard]] Vector<Scalar> times_near(const Rows<Scalar>& queries, const Vector<Scalar>& weights) const {
    Vector<Scalar> result(queries.size());
    for_groups(queries, 64, [&](std::span<const Index> chosen, const Rows<Scalar>& some, const BoundingBox& box) {
      scatter_rows<Scalar>(times_near(some, box, weights), chosen, result);
    });
    return result;
  }

  Metric metric_;           // in units of the kernel's support
  Eigen::MatrixXd points_;  // a column for each row
  linalg::Dissection fronts_;
  Lazy<std::optional<CompactFactor<Scalar>>> factor_;
};

template <class Scalar>
InversePointer<Scalar> compact_inverse(SystemPointer<Scalar> system, const ProgressCallback& progress) {
  InversePointer<Scalar> inverse = CompactInverse<Scalar>::plain(system, progress);
  if (!inverse) inverse = CompactInverse<Scalar>::pivoted(system);
  if (inverse) return inverse;
  throw CompactInverse<Scalar>::poor_condition(system->settings.call);
}
MERCER_PRECOMPILE(compact_inverse);

}  // namespace mercer
