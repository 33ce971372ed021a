// The exact solver for a kernel with compact support: sparse Cholesky of G + N, with the trend taken out afterwards.
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <mercer/core/memory.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/linalg/frontal_cholesky.hpp>
#include <mercer/solvers/dense.hpp>
#include <mercer/solvers/gram_inverse.hpp>
#include <mercer/solvers/metric.hpp>
#include <mercer/solvers/posterior.hpp>
#include <optional>
#include <utility>

namespace mercer {

/// With S = G + N on the anchors and the active rows, and H the trend, the weights for values y are (S⁻¹ − V Vᵀ) y.
template <class Scalar>
struct CompactFactor {
  Metric metric = {};                           ///< In units of the kernel's support.
  Eigen::MatrixXd points = {};                  ///< A column for each row.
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
  CompactInverse(SystemPointer<Scalar> pointer, CompactFactor<Scalar> state)
      : Base(std::move(pointer)), state_(std::move(state)) {}

  [[nodiscard]] const CompactFactor<Scalar>& state() const { return state_; }

  /// Null if a pivot is of the size of rounding.
  [[nodiscard]] static InversePointer<Scalar> plain(SystemPointer<Scalar> pointer, const ProgressCallback& progress) {
    const GramSystem<Scalar>& system = *pointer;
    const Settings& settings = system.settings;
    CompactFactor<Scalar> state{.metric = {bounding_box(system.rows).centre(),
                                           support_of(settings.call, *system.kernel, system.rows.dimension())}};
    state.points = state.metric.coordinates(system.rows);
    Indices kept = system.active;
    kept.insert(kept.end(), system.anchors.begin(), system.anchors.end());
    std::sort(kept.begin(), kept.end());
    state.unit.setZero(system.size());
    for (const Index row : kept) state.unit(row) = 1 / system.deviation(row);
    state.factor.fronts = linalg::dissect(state.points, kept);
    require_memory(settings.call, "the sparse factor", sizeof(Scalar) * linalg::frontal_entries(state.factor.fronts),
                   settings.memory_limit, "Shorten the kernel's support, or use Vecchia.");

    const auto fill = [&](Index f, MatrixRef<Scalar> out) {
      const linalg::Front& front = state.factor.fronts[f];
      fill_gram(*system.kernel, system.rows.select(front.members), system.rows.select(front.own_members()), out);
      const Vector<Scalar> unit = gather_rows<Scalar>(state.unit, front.members);
      for (Index j = 0; j < front.own; ++j) {
        out(j, j) += system.noise(front.members[j]);
        out.col(j).array() *= unit.array() * unit(j);
      }
    };
    if (!linalg::factor_fronts<Scalar>(state.factor, fill, 32 * machine_epsilon<Scalar>, progress)) return nullptr;

    const auto p = std::ssize(system.anchors);
    Matrix<Scalar> H = Matrix<Scalar>::Zero(system.size(), p);
    scatter_rows<Scalar>(system.contrasts.Lambda, system.active, H);
    scatter_rows<Scalar>(Matrix<Scalar>::Identity(p, p), system.anchors, H);
    state.V = without_trend(state, H);
    state.trend_root = linalg::product<Scalar>(H.transpose(), state.V);
    if (!linalg::factor_cholesky<Scalar>(state.trend_root)) return nullptr;
    if (p > 0) linalg::solve_rows<Scalar>(state.trend_root, linalg::Triangle::transposed, state.V);
    return std::make_shared<CompactInverse>(std::move(pointer), std::move(state));
  }

  [[nodiscard]] typename Base::Solved solve(const Matrix<Scalar>& B,
                                            const ProgressCallback& /*progress*/) const override {
    Matrix<Scalar> Y = Matrix<Scalar>::Zero(system().size(), B.cols());
    scatter_rows<Scalar>(B, system().active, Y);
    Matrix<Scalar> C = without_trend(state_, Y);
    linalg::add_product<Scalar>(C, -1, state_.V, linalg::product<Scalar>(state_.V.transpose(), Y));
    double least = 1;  // every pivot is above the least eigenvalue
    for (const Matrix<Scalar>& L : state_.factor.columns) least = std::min<double>(least, L.diagonal().minCoeff());
    return {gather_rows<Scalar>(C, system().active), {.solver = Solver::sparse, .condition = 1 / (least * least)}};
  }

  [[nodiscard]] Estimate log_determinant() const override {
    const Eigen::ArrayXd unit = state_.unit.template cast<double>();
    return {state_.factor.log_determinant() - 2 * (unit > 0).select(unit, 1).log().sum() +
            linalg::log_determinant<Scalar>(state_.trend_root)};
  }

  /// Hands `use` the entries of S⁻¹ − V Vᵀ for each front.
  void for_inverse_fronts(const linalg::FrontBlock<Scalar>& use) const {
    linalg::for_inverse_fronts<Scalar>(state_.factor, [&](Index f, MatrixRef<Scalar> block) {
      const linalg::Front& front = state_.factor.fronts[f];
      const Vector<Scalar> unit = gather_rows<Scalar>(state_.unit, front.members);
      for (Index j = 0; j < front.own; ++j) block.col(j).array() *= unit.array() * unit(j);
      const Matrix<Scalar> V = gather_rows<Scalar>(state_.V, front.members);
      linalg::add_product<Scalar>(block, -1, V, V.topRows(front.own).transpose());
      use(f, block);
    });
  }

  [[nodiscard]] Vector<Scalar> diagonal() const override {
    Vector<Scalar> all = Vector<Scalar>::Zero(system().size());
    for_inverse_fronts([&](Index f, MatrixRef<Scalar> block) {
      scatter_rows<Scalar>(block.diagonal(), state_.factor.fronts[f].own_members(), all);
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
    const Vector<Scalar> prior = paired_gram(*system().kernel, queries, queries);
    Vector<Scalar> result = prior;
    for_groups(queries, 192, [&](std::span<const Index> chosen, const Rows<Scalar>& some, const linalg::Extent& box) {
      const auto fill = [&](Index f, MatrixRef<Scalar> out) {
        const std::span<const Index> own = state_.factor.fronts[f].own_members();
        fill_gram(*system().kernel, some, system().rows.select(own), out);
        for (Index j = 0; j < out.cols(); ++j) out.col(j) *= state_.unit(own[j]);
      };
      Vector<Scalar> change = -linalg::inverse_quadratic_forms<Scalar>(state_.factor, box, some.size(), fill);
      if (state_.V.cols() > 0) {
        Matrix<Scalar> missed = system().contrasts_of(some).Lambda;
        linalg::solve_rows<Scalar>(state_.trend_root, linalg::Triangle::transposed, missed);
        change += (missed - times_near(some, box, state_.V)).rowwise().squaredNorm();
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

  /// S⁻¹ Y.
  static Matrix<Scalar> without_trend(const CompactFactor<Scalar>& state, const Matrix<Scalar>& Y) {
    Matrix<Scalar> X = state.unit.asDiagonal() * Y;
    if (X.cols() > 0) linalg::solve_fronts<Scalar>(state.factor, X);
    return state.unit.asDiagonal() * X;
  }

  /// Calls use(row numbers, rows, their box) on all threads, for groups of queries that lie close together.
  template <class Use>
  void for_groups(const Rows<Scalar>& queries, Index group, const Use& use) const {
    const Eigen::MatrixXd points = state_.metric.coordinates(queries);
    Indices order = linalg::spatial_order(points);
    parallel_blocks(queries.size(), group, 1e4 * static_cast<double>(queries.size()), [&](Index start, Index size) {
      const std::span<Index> chosen = std::span(order).subspan(start, size);
      std::sort(chosen.begin(), chosen.end());
      use(chosen, queries.select(chosen), linalg::Extent::of(linalg::gather_points(points, chosen)));
    });
  }

  /// G C for queries within a box.
  [[nodiscard]] Matrix<Scalar> times_near(const Rows<Scalar>& queries, const linalg::Extent& box,
                                          const ConstMatrixRef<Scalar>& C) const {
    const Indices near = linalg::points_in_reach(state_.factor.fronts, state_.points, box);
    if (near.empty()) return Matrix<Scalar>::Zero(queries.size(), C.cols());
    return gram_product<Scalar>(*system().kernel, queries, system().rows.select(near), gather_rows<Scalar>(C, near));
  }

  [[nodiscard]] Vector<Scalar> times_near(const Rows<Scalar>& queries, const Vector<Scalar>& weights) const {
    Vector<Scalar> result(queries.size());
    for_groups(queries, 64, [&](std::span<const Index> chosen, const Rows<Scalar>& some, const linalg::Extent& box) {
      scatter_rows<Scalar>(times_near(some, box, weights), chosen, result);
    });
    return result;
  }

  CompactFactor<Scalar> state_;
};

template <class Scalar>
InversePointer<Scalar> compact_inverse(SystemPointer<Scalar> system, const ProgressCallback& progress) {
  InversePointer<Scalar> inverse = CompactInverse<Scalar>::plain(system, progress);
  if (!inverse) inverse = CompactInverse<Scalar>::pivoted(system);
  if (inverse) return inverse;
  throw NumericalError(system->settings.call, ": the system's condition is too poor for a sparse factor. Allow for ",
                       "noise, shorten the support, or remove points that nearly coincide.");
}
MERCER_PRECOMPILE(compact_inverse);

}  // namespace mercer
