// Users' functions, which a file cannot hold: they are handed back, and known again by a few of their values.
#pragma once

#include <algorithm>
#include <cmath>
#include <deque>
#include <exception>
#include <functional>
#include <mercer/estimators/plan.hpp>
#include <mercer/io/entry.hpp>
#include <mercer/kernels/transformed.hpp>
#include <mercer/spectral/empirical_basis.hpp>
#include <mercer/spectral/spectral_node.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace mercer::io {

/// The kernels that one is made of, if it is built in.
template <class Scalar>
[[nodiscard]] std::vector<KernelPointer<Scalar>> parts_of(const KernelNode<Scalar>& kernel) {
  if (const auto* combined = dynamic_cast<const detail::CombinedNode<Scalar>*>(&kernel)) return combined->parts();
  if (const auto* pulled = dynamic_cast<const detail::PulledBackNode<Scalar>*>(&kernel)) {
    return {pulled->inner().shared_from_this()};
  }
  const auto* spectral = dynamic_cast<const SpectralNode<Scalar>*>(&kernel);
  const auto* learnt = spectral ? dynamic_cast<const EmpiricalBasis<Scalar>*>(spectral->basis().get()) : nullptr;
  if (learnt != nullptr) return {learnt->state().kernel};
  return {};
}

/// Those of a kind are taken in the order in which they were added, and within a kernel from left to right. Trying each
/// in turn would call a function of the point with points of the wrong dimension.
template <class Scalar>
struct UserFunctions {
  std::deque<KernelPointer<Scalar>> profiles = {};
  std::deque<KernelPointer<Scalar>> feature_maps = {};
  std::deque<UserFunction> weights = {};
  std::deque<Decay> decays = {};
  std::deque<UserFunction> trend_terms = {};
  std::deque<UserFunction> trend_means = {};
  std::vector<Derivative::Multiplier> multipliers = {};  ///< In any order.

  // NOLINTNEXTLINE(misc-no-recursion): a kernel is a tree.
  void add(const AnyKernel<Scalar>& kernel) {
    for (const auto& part : parts_of(kernel.node())) add(AnyKernel<Scalar>(part));
    const std::string name = kernel.describe().name;
    if (name == "RadialKernel") profiles.push_back(kernel.pointer());
    if (name == "FeatureMap") feature_maps.push_back(kernel.pointer());
    if (name == "weighted") weights.push_back(static_cast<const detail::WeightedNode<Scalar>&>(kernel.node()).weight());
    if (const auto* spectral = dynamic_cast<const SpectralNode<Scalar>*>(&kernel.node())) add(spectral->decay());
  }

  template <std::same_as<Decay> Exactly>
  void add(const Exactly& decay) {
    if (!decay.sobolev()) decays.push_back(decay);
  }

  void add(const Trend& trend) {
    if (trend.terms) trend_terms.push_back(trend.terms);
    if (trend.mean_function) trend_means.push_back(trend.mean_function);
  }

  void add(const Operator& op) {
    for (const Operator::Summand& summand : op.summands()) {
      const auto& own = summand.derivative.multipliers;
      multipliers.insert(multipliers.end(), own.begin(), own.end());
    }
  }

  template <class Estimator>
  requires requires(const Estimator& estimator) { estimator.plan(); }
  void add(const Estimator& estimator) {
    add(estimator.plan().kernel);
    add(estimator.plan().trend);
  }
};

/// What messages call a kind of function, and what to hand back for it.
struct FunctionKind {
  std::string_view name;
  std::string_view holder;

  [[nodiscard]] Refusal missing(const Entry& entry) const {
    return Refusal("load: the model in ", entry.file_name(), " holds a user's function, ", name,
                   ", which a file cannot keep. Hand it back: load(file, ", holder, ").");
  }

  [[nodiscard]] Refusal wrong(const Entry& entry) const {
    return Refusal("load: ", name, " is not the function that the model in ", entry.file_name(), " was saved with: ",
                   "its values differ. Hand back the same ones, in the order in which the model has them.");
  }

  template <class Function>
  [[nodiscard]] Function take(const Entry& entry, std::deque<Function>& handed) const {
    if (handed.empty()) throw missing(entry);
    Function first = std::move(handed.front());
    handed.pop_front();
    return first;
  }
};

/// For each argument, the size of a function's result and then its entries; nothing if the function threw.
using Witness = std::vector<std::vector<double>>;
using PointFunction = std::function<Eigen::VectorXd(const Eigen::VectorXd&)>;

/// At each row of `arguments`. A long result is folded: entry i is added to entry i mod 32.
[[nodiscard]] inline Witness witness_of(const PointFunction& function, const Eigen::MatrixXd& arguments) {
  constexpr Index longest = 32;
  Witness witness(arguments.rows());
  for (Index k = 0; k < arguments.rows(); ++k) {
    try {
      const Eigen::VectorXd result = function(arguments.row(k).transpose());
      witness[k].resize(1 + std::min(result.size(), longest));
      witness[k][0] = static_cast<double>(result.size());
      for (Index i = 0; i < result.size(); ++i) witness[k][1 + i % longest] += result(i);
    } catch (const std::exception&) {
      witness[k].clear();
    }
  }
  return witness;
}

/// Equal wherever the saved one is finite, up to what another compiler or mathematics library may change.
template <class Scalar>
[[nodiscard]] bool agree(const Witness& saved, const Witness& found) {
  constexpr double tolerance = std::is_same_v<Scalar, float> ? 1e-5 : 1e-10;
  if (saved.size() != found.size()) return false;
  std::vector<double> scale;
  for (const std::vector<double>& values : saved) {
    scale.resize(std::max(scale.size(), values.size()));
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (std::isfinite(values[i])) scale[i] = std::max(scale[i], std::abs(values[i]));
    }
  }
  for (std::size_t k = 0; k < saved.size(); ++k) {
    if (!saved[k].empty() && (saved[k].size() != found[k].size() || saved[k][0] != found[k][0])) return false;
    for (std::size_t i = 1; i < saved[k].size(); ++i) {
      if (std::isfinite(saved[k][i]) && !(std::abs(saved[k][i] - found[k][i]) <= tolerance * scale[i])) return false;
    }
  }
  return true;
}

inline void transfer(const Entry& entry, Witness& witness) {
  entry.list(witness, [](const Entry& item, std::vector<double>& values) { item.numbers(values); });
}

/// Writes a function's values, or checks those of the one that was handed back.
template <class Scalar>
void transfer_witness(const Entry& entry, const FunctionKind& kind, const PointFunction& function,
                      const Eigen::MatrixXd& arguments) {
  const Witness found = witness_of(function, arguments);
  Witness saved = found;
  transfer(entry, saved);
  if (!agree<Scalar>(saved, found)) throw kind.wrong(entry);
}

/// A function of the point, in the field `key` if there is one.
template <class Scalar>
void transfer_function(const Entry& entry, const std::string& key, const FunctionKind& kind, UserFunction& function,
                       std::deque<UserFunction>& handed, const Eigen::MatrixXd& points) {
  if (!entry.has(key, static_cast<bool>(function))) return;
  if (entry.is_reading()) function = kind.take(entry, handed);
  transfer_witness<Scalar>(entry[key], kind, function.values(), points);
}

inline constexpr Index probe_count = 8;

/// Up to `probe_count` indices below `size`, evenly spread.
[[nodiscard]] inline Indices spread_indices(Index size) {
  Indices chosen(std::min(size, probe_count));
  for (Index k = 1; k < std::ssize(chosen); ++k) chosen[k] = k * (size - 1) / (std::ssize(chosen) - 1);
  return chosen;
}

/// What the parts of one model share.
template <class Scalar>
struct Context {
  UserFunctions<Scalar> functions = {};
  Eigen::MatrixXd probes = {};  ///< A few points of the domain, at which users' functions are compared.
  std::vector<double> mu = {};  ///< A few eigenvalues of −Δ in the kernel, likewise.
  KernelPointer<Scalar> kernel = {};

  [[nodiscard]] Index dimension() const { return probes.cols(); }
};

}  // namespace mercer::io
