// Adds observations to the sums, each block by the cheapest way that is accurate.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <mercer/core/memory.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/core/random.hpp>
#include <mercer/linalg/streaming_qr.hpp>
#include <mercer/operators/observations.hpp>
#include <mercer/solvers/weight_space/feature_model.hpp>
#include <mercer/solvers/weight_space/sums.hpp>
#include <numbers>
#include <optional>
#include <utility>
#include <vector>

namespace mercer::weight_space {

/// How to add rows.
struct Filling {
  /// The pooled variance. Only whether it is zero matters, unless the model has a remainder.
  std::optional<double> noise = {};
  double tolerance = finest_transform_tolerance;  ///< Of the fast transform.
  bool orthogonal = false;  ///< Streaming QR in place of sums: slower, but the condition number is not squared.
};

/// Identifies the operator and the point of a row.
template <class Scalar>
[[nodiscard]] std::uint64_t functional_hash(const Functionals<Scalar>& rows, Index row) {
  const auto mix = [](std::uint64_t hash, double value) {
    return Random(hash, std::bit_cast<std::uint64_t>(value + 0.0)).bits();  // −0 + 0 is 0
  };
  std::uint64_t hash = 0;
  for (const Term& term : rows.terms()) {
    std::uint64_t part = mix(mix(0, rows.weight(term, row)), term.derivative.symbol(std::numbers::pi));
    for (const int axis : term.derivative.axes) part = mix(part, axis);
    hash += part;
  }
  for (Index axis = 0; axis < rows.dimension(); ++axis) hash = mix(hash, rows.points()(row, axis));
  return hash;
}

/// Sums of no rows. If the trend has a constant, their origin is about the mean of the first values in `data`.
template <class Scalar>
[[nodiscard]] Sums empty_sums(const FeatureModel<Scalar>& model, const Observations<Scalar>& data = {}) {
  const TrendBasis& trend = model.trend;
  Sums sums{.origin = Eigen::VectorXd::Zero(model.unknowns()),
            .trend_gram = Eigen::MatrixXd::Zero(trend.size(), trend.size())};
  if (trend.size() == 0 || trend.monomials.empty() || trend.kept[0] != 0) return sums;
  for (const ObservedBlock<Scalar>& block : data.blocks()) {
    if (!block.functionals.is_value()) continue;
    const auto first = block.values.view().topRows(std::min<Index>(block.size(), 1024));
    sums.origin(model.modes()) = first.template cast<double>().mean();
    break;
  }
  return sums;
}

namespace detail {

template <class Scalar>
class Filler {
  using Block = ObservedBlock<Scalar>;

 public:
  Filler(const FeatureModel<Scalar>& model, const Filling& filling, Index rows, const Sums& earlier)
      : model_(model),
        filling_(filling),
        earlier_(earlier),
        rows_(rows),
        sums_{.origin = earlier.origin, .trend_gram = Eigen::MatrixXd::Zero(model.trend.size(), model.trend.size())} {}

  [[nodiscard]] Sums sums() && { return std::move(sums_); }

  void add(const Block& block) {
    if (block.noise_by_row.cols() == 0) {
      const bool exact = (block.is_pooled() ? filling_.noise : block.noise) == 0.0;
      exact ? add_without_noise(block, {}) : add_noisy(block, {}, model_.remainder);
      sums_.totals.pooled_rows += block.is_pooled() ? block.size() : 0;
      sums_.totals.rows_with_noise += block.noise > 0.0 ? block.size() : 0;
    } else {
      const auto [exact, noisy] = split(block);
      if (!exact.empty()) add_without_noise(block.select(exact), exact);
      if (!exact.empty() && !noisy.empty()) add_noisy(block.select(noisy), noisy, model_.remainder);
      if (exact.empty()) add_noisy(block, {}, model_.remainder);
      sums_.totals.rows_with_noise += block.size() - std::ssize(exact);
    }
    sums_.totals.rows += block.size();
  }

 private:
  /// What one thread has seen.
  struct Part {
    NormalSums normal = {};
    Eigen::MatrixXd triangle = {};
    Eigen::MatrixXd trend_gram = {};
    double log_noise = 0;
    double remainder = 0;
  };

  [[nodiscard]] Index modes() const { return model_.modes(); }
  [[nodiscard]] Index width() const { return model_.unknowns() + 1; }
  [[nodiscard]] const Settings& settings() const { return model_.settings; }

  [[nodiscard]] double fraction(double rows_of_block) const {
    return (static_cast<double>(sums_.totals.rows) + rows_of_block) / static_cast<double>(rows_);
  }

  /// The rows with no noise and, if there are any, the others.
  [[nodiscard]] static std::pair<Indices, Indices> split(const Block& block) {
    std::pair<Indices, Indices> parts;
    if (block.noise_by_row.view().minCoeff() > 0) return parts;
    for (Index i = 0; i < block.size(); ++i) (block.noise_at(i, 0) > 0 ? parts.second : parts.first).push_back(i);
    return parts;
  }

  /// `places` are those of the rows in the caller's block, if they are not all of it.
  void add_without_noise(Block block, const Indices& places) {
    if (model_.remainder == Remainder::ignored) return keep_exact(block, places);
    Matrix<Scalar> left = remainders(*model_.inducing, block.functionals).template cast<Scalar>();
    if (left.maxCoeff() > 0 && model_.remainder == Remainder::penalised) sums_.totals.remainder = infinite;
    if (left.maxCoeff() == 0 || model_.remainder == Remainder::penalised) return keep_exact(block, places);
    block.noise_by_row = SharedMatrix<Scalar>(std::move(left));
    const auto [exact, noisy] = split(block);
    const auto in_caller = [&](Indices rows) {
      for (Index& row : rows) row = places.empty() ? row : places[row];
      return rows;
    };
    if (exact.empty()) return add_noisy(block, places, Remainder::ignored);
    keep_exact(block.select(exact), in_caller(exact));
    add_noisy(block.select(noisy), in_caller(noisy), Remainder::ignored);
  }

  void keep_exact(const Block& block, const Indices& places) {
    const Index count = earlier_.totals.exact_rows + sums_.totals.exact_rows + block.size();
    // Rows beyond the unknowns can only repeat what the others say, and are checked only while that is quick.
    if (count >= width() && matrix_bytes<double>(count, width()) > 0x1p28) {
      throw InvalidInput(settings().call, ": there are more exact conditions (", count, ") than modes (", modes(),
                         "). Take more modes, or allow for noise.");
    }
    keep(block, places, Noise::exact, Remainder::ignored);
    sums_.totals.exact_rows += block.size();
  }

  void add_noisy(const Block& block, const Indices& places, Remainder remainder) {
    const Noise noise = block.is_pooled() && remainder != Remainder::noise ? Noise::pooled : Noise::own;
    NormalSums& normal = noise == Noise::pooled ? sums_.pooled : sums_.own;
    if (noise == Noise::own) sums_.totals.weighted_rows += block.size();
    const double explicit_work = linalg::product_work(block.size(), modes(), modes() + 100) / 2;
    const bool fast = !filling_.orthogonal && (modes() > 256 || (modes() > 8 && explicit_work > 2e7)) &&
                      model_.features->has_fast_transform(block.functionals);
    if (filling_.orthogonal ? block.size() <= width() : is_worth_keeping(block, fast)) {
      keep(block, places, noise, remainder);
    } else if (fast) {
      add_by_transform(block, normal);
    } else {
      add_explicitly(block, noise, remainder, normal);
    }
  }

  /// A kept block is part of the preconditioner however much it says, and may be any number of times more precise than
  /// the other rows.
  [[nodiscard]] bool is_worth_keeping(const Block& block, bool fast) const {
    const Index count = earlier_.kept.noisy_size() + sums_.kept.noisy_size() + block.size();
    if (count > most_kept_rows(modes())) return false;
    if (!fast) return block.is_pooled() ? modes() > 512 && 4 * count <= modes() : true;
    const bool stands_out = block.is_pooled() ? modes() > 1024 && 16 * block.size() <= rows_ : count <= 2048;
    return stands_out && kept_bytes(block) <= allowed_memory(settings().memory_limit) / 2;
  }

  /// The rows, and their copies while they are factored.
  [[nodiscard]] double kept_bytes(const Block& block) const {
    return 4 * matrix_bytes<double>(earlier_.kept.size() + sums_.kept.size() + block.size(), width());
  }

  /// Writes the rows [ψ h r], each over the deviation of its own noise, and adds to the totals of `part`.
  void fill_rows(const Block& block, Noise noise, Remainder remainder, Eigen::MatrixXd& rows, Part& part) const {
    rows.resize(block.size(), width());
    fill_design(model_, block.functionals, rows);
    const Index from = sums_.origin.head(modes()).isZero(0) ? modes() : 0;
    const Index count = model_.unknowns() - from;
    rows.rightCols(1) = block.values.view().template cast<double>();
    linalg::add_product<double>(rows.rightCols(1), -1, rows.middleCols(from, count), sums_.origin.tail(count));
    if (noise == Noise::exact) return;
    const auto H = rows.middleCols(modes(), model_.trend.size());
    add_or_assign<double>(part.trend_gram, linalg::product<double>(H.transpose(), H));
    if (noise == Noise::pooled && remainder == Remainder::ignored) return;
    Eigen::ArrayXd variance(block.size());
    for (Index i = 0; i < block.size(); ++i) variance(i) = block.noise_at(i, filling_.noise.value_or(0));
    if (remainder != Remainder::ignored) {
      const Eigen::ArrayXd left = model_.inducing->remainder(block.functionals, rows.leftCols(modes()));
      if (remainder == Remainder::noise) variance += left;
      if (remainder == Remainder::penalised) part.remainder += (left / variance).sum();
    }
    if (noise == Noise::pooled) return;
    part.log_noise += variance.log().sum();
    rows.array().colwise() *= variance.sqrt().inverse().eval();
  }

  void add_totals(const Part& part) {
    add_or_assign<double>(sums_.trend_gram, part.trend_gram);
    sums_.totals.log_noise += part.log_noise;
    sums_.totals.remainder += part.remainder;
  }

  void keep(const Block& block, const Indices& places, Noise noise, Remainder remainder) {
    require_memory(settings().call, "the matrix of the exact or precise rows", kept_bytes(block),
                   settings().memory_limit, "Take fewer modes or fewer such rows, or use Solver::dense.");
    Part part;
    Eigen::MatrixXd rows;
    fill_rows(block, noise, remainder, rows, part);
    std::vector<RowLabel> labels(block.size());
    for (Index i = 0; i < block.size(); ++i) {
      labels[i] = {noise, sums_.totals.rows + (places.empty() ? i : places[i]), functional_hash(block.functionals, i),
                   block.values.view()(i, 0)};
    }
    keep_rows<double>(sums_.kept, rows.transpose(), labels);
    add_totals(part);
  }

  void add_explicitly(const Block& block, Noise noise, Remainder remainder, NormalSums& normal) {
    const double square = matrix_bytes<double>(width(), width());
    const Index height = std::max(feature_block_rows(modes()), filling_.orthogonal ? 2 * width() : 0);
    const double bytes = 2 * square + matrix_bytes<double>(std::min(height, block.size()), width());
    require_memory(settings().call, "the matrix of sums", bytes, settings().memory_limit,
                   "Take fewer modes or a lower rank.");
    // A matrix for each thread is fastest; if those would be large, the threads share each product.
    Index threads = thread_count(linalg::product_work(block.size(), width(), width() + 100));
    if (static_cast<double>(threads) * bytes > std::min(0x1p30, allowed_memory(settings().memory_limit)) ||
        (block.size() < 4 * threads * height && modes() > 256)) {
      threads = 1;
    }
    std::vector<Part> parts(threads);
    const Index stride = 32 * threads * height;
    for (Index first = 0; first < block.size(); first += stride) {
      report_progress(settings().progress, "summing", fraction(static_cast<double>(first)));
      parallel_parts(std::min(stride, block.size() - first), threads, [&](Index thread, Index start, Index size) {
        Part& part = parts[thread];
        Eigen::MatrixXd rows;
        for (Index done = 0; done < size; done += height) {
          fill_rows(block.segment(first + start + done, std::min(height, size - done)), noise, remainder, rows, part);
          if (filling_.orthogonal) {
            if (part.triangle.size() == 0) part.triangle.setZero(width(), width());
            linalg::add_rows_to_triangle(part.triangle, rows);
          } else {
            add_explicit_rows<double>(part.normal, rows, modes());
          }
        }
      });
    }
    Part& all = parts[0];
    for (Part& part : parts) {
      add_totals(part);
      if (&part == &all) continue;
      add_normal_sums<double>(all.normal, std::move(part.normal));
      if (part.triangle.size() > 0) linalg::add_rows_to_triangle(all.triangle, part.triangle);
    }
    if (filling_.orthogonal) {
      return keep_rows<double>(sums_.kept, all.triangle.transpose(), std::vector<RowLabel>(width(), {noise}));
    }
    linalg::mirror_lower<double>(all.normal.dense);
    add_normal_sums<double>(normal, std::move(all.normal));
  }

  void add_by_transform(const Block& block, NormalSums& normal) {
    const Index terms = model_.trend.size();
    require_memory(settings().call, "the list of sums", matrix_bytes<double>(width(), 2 * terms + 16),
                   settings().memory_limit, "Take fewer modes.");
    const bool weighted = block.noise_by_row.cols() > 0;
    const bool shifted = !sums_.origin.isZero(0);
    // Columns that must be computed are held for a chunk of rows at a time.
    const Index chunk =
        weighted || shifted || terms > 0 ? std::max<Index>((1 << 22) / (terms + 2), 4096) : block.size();
    for (Index first = 0; first < block.size(); first += chunk) {
      const Block rows = block.segment(first, std::min(chunk, block.size() - first));
      FastSumsRequest<Scalar> request{.rows = rows.functionals, .values = rows.values, .tolerance = filling_.tolerance};
      if (settings().progress) {
        request.progress = [&](const Progress& progress) {
          return settings().progress({progress.stage, fraction(first + progress.fraction * rows.size())});
        };
      }
      if (weighted) request.weights = SharedMatrix<Scalar>(rows.noise_by_row.view().cwiseInverse().eval());
      if (terms > 0) request.extra = SharedMatrix<Scalar>(trend_matrix<Scalar>(model_.trend, rows.functionals));
      if (shifted) request.values = SharedMatrix<Scalar>(residuals(rows, request.extra));
      FastSums fast = model_.features->fast_sums(request);

      NormalSums more{.border = Eigen::MatrixXd(width(), terms + 1)};
      more.border.topLeftCorner(modes(), terms) = fast.projections.rightCols(terms);
      more.border.topRightCorner(modes(), 1) = fast.projections.col(0);
      more.border.bottomRows(terms + 1) = corner_sums(request);
      const double variance = block.noise.value_or(1);
      more.border /= variance;
      more.moments.push_back({rows.functionals.terms(), fast.moments / variance});
      add_normal_sums<double>(normal, std::move(more));
      sums_.totals.log_noise += static_cast<double>(rows.size()) * std::log(variance);
    }
    sums_.totals.transform_error = std::max(sums_.totals.transform_error, filling_.tolerance);
  }

  [[nodiscard]] Matrix<Scalar> residuals(const Block& block, const SharedMatrix<Scalar>& H) const {
    Matrix<Scalar> r = block.values.view();
    for (Index j = 0; j < H.cols(); ++j) {
      const double weight = sums_.origin(modes() + j);
      r = (r.template cast<double>() - weight * H.view().col(j).template cast<double>()).template cast<Scalar>();
    }
    const Eigen::MatrixXd w = sums_.origin.head(modes());
    if (!w.isZero(0)) r -= evaluate_features(*model_.features, block.functionals, w, filling_.tolerance);
    return r;
  }

  /// [H r]ᵀW[H r]. Adds to the totals too.
  [[nodiscard]] Eigen::MatrixXd corner_sums(const FastSumsRequest<Scalar>& request) {
    constexpr Index height = 4096;
    const Index terms = model_.trend.size();
    std::vector<Part> parts(thread_count(8 * static_cast<double>(request.rows.size())));
    parallel_parts(request.rows.size(), std::ssize(parts), [&](Index thread, Index first, Index count) {
      Part& part = parts[thread];
      part.normal.border.setZero(terms + 1, terms + 1);
      Eigen::MatrixXd rows;
      for (Index start = first; start < first + count; start += height) {
        const Index size = std::min(height, first + count - start);
        const View<Scalar> r = request.values.view();
        if (terms == 0 && request.weights.cols() == 0 && r.innerStride() == 1) {  // without a copy
          const Eigen::Map<const Vector<Scalar>> packed(r.data() + start, size);
          part.normal.border(0, 0) += packed.template cast<double>().squaredNorm();
          continue;
        }
        rows.resize(size, terms + 1);
        rows.rightCols(1) = r.middleRows(start, size).template cast<double>();
        if (terms > 0) {
          rows.leftCols(terms) = request.extra.view().middleRows(start, size).template cast<double>();
          const auto H = rows.leftCols(terms);
          add_or_assign<double>(part.trend_gram, linalg::product<double>(H.transpose(), H));
        }
        if (request.weights.cols() > 0) {
          const Eigen::ArrayXd weights = request.weights.view().middleRows(start, size).template cast<double>();
          part.log_noise -= weights.log().sum();
          rows.array().colwise() *= weights.sqrt().eval();
        }
        linalg::add_product<double>(part.normal.border, 1, rows.transpose(), rows);
      }
    });
    Eigen::MatrixXd corner;
    for (const Part& part : parts) {
      add_totals(part);
      add_or_assign<double>(corner, part.normal.border);
    }
    return corner;
  }

  const FeatureModel<Scalar>& model_;
  const Filling& filling_;
  const Sums& earlier_;
  Index rows_;
  Sums sums_;
};

}  // namespace detail

/// Adds checked observations, less any known mean. If it throws, the sums are as they were.
template <class Scalar>
void add_observations(const FeatureModel<Scalar>& model, const Filling& filling, const Observations<Scalar>& data,
                      Sums& sums) {
  detail::Filler<Scalar> filler(model, filling, data.size(), sums);
  for (const ObservedBlock<Scalar>& block : data.blocks()) filler.add(block);
  add_sums<double>(sums, std::move(filler).sums());
}
MERCER_PRECOMPILE(add_observations);

}  // namespace mercer::weight_space
