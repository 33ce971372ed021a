// Kernels in a file: a tree of names and parameters. Each is built again by its own factory, which checks them.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <mercer/io/user_functions.hpp>
#include <mercer/mercer.hpp>
#include <string>
#include <utility>
#include <vector>

namespace mercer::io {

/// The name and the values of the fields. Their roles are not kept: `with_values` takes them from the kernel's class.
inline void transfer(const Entry& entry, Description& description) {
  entry["name"].value(description.name);
  entry["parameters"].list(description.fields, [](const Entry& item, Field& field) {
    std::vector<double> values = field.value.values();
    item["name"].value(field.name);
    item["values"].numbers(values);
    item.require(!values.empty(), "has no value");
    field.value = values;
  });
}

[[nodiscard]] inline Description with_values(Description like, const Description& saved) {
  for (Field& field : like.fields) field.value = saved[field.name];
  return like;
}

/// A kernel that its parameters determine, or null if none has this name.
template <class Scalar>
[[nodiscard]] KernelPointer<Scalar> plain_kernel(const Description& saved) {
  using namespace detail;
  const std::string& name = saved.name;
  const auto like = [&](const AnyKernel<Scalar>& kernel) { return with_values(kernel.describe(), saved); };
  if (name == "Matern") return matern_node<Scalar>(like(Matern<Scalar>()));
  if (name == "SquaredExponential") return squared_exponential_node<Scalar>(like(SquaredExponential<Scalar>()));
  if (name == "RationalQuadratic") return rational_quadratic_node<Scalar>(like(RationalQuadratic<Scalar>()));
  if (name == "Periodic") return periodic_node<Scalar>(like(Periodic<Scalar>()));
  if (name == "Wendland") return wendland_node<Scalar>(like(Wendland<Scalar>()));
  if (name == "Spherical") return spherical_node<Scalar>(like(Spherical<Scalar>()));
  if (name == "Polyharmonic") return polyharmonic_node<Scalar>(like(Polyharmonic<Scalar>()));
  if (name == "Polynomial") return polynomial_node<Scalar>(like(Polynomial<Scalar>({.offset = saved["offset"][0]})));
  if (name == "ArcCosine") return network_node<Scalar>(like(ArcCosine<Scalar>()));
  if (name == "NeuralTangent") return network_node<Scalar>(like(NeuralTangent<Scalar>()));
  if (name == "PolynomialFeatures") return polynomial_features_node<Scalar>(like(PolynomialFeatures<Scalar>()));
  if (name == "RandomReluFeatures") return random_relu_node<Scalar>(like(RandomReluFeatures<Scalar>()));
  if (name != "RandomFourierFeatures") return nullptr;
  const bool has_nu =
      std::any_of(saved.fields.begin(), saved.fields.end(), [](const Field& f) { return f.name == "nu"; });
  return random_fourier_node<Scalar>(
      like(has_nu ? RandomFourierFeatures<Scalar>({.nu = 1}) : RandomFourierFeatures<Scalar>()));
}

template <class Scalar>
[[nodiscard]] Functionals<Scalar> value_at(const Eigen::VectorXd& point) {
  return Functionals<Scalar>(SharedMatrix<Scalar>(Matrix<Scalar>(point.transpose().cast<Scalar>())));
}

template <class Scalar>
[[nodiscard]] Eigen::VectorXd features_at(const KernelNode<Scalar>& kernel, const Eigen::VectorXd& point) {
  const Functionals<Scalar> row = value_at<Scalar>(point);
  kernel.check("load", row, 0);
  const auto features = kernel.features(point.size());
  Eigen::MatrixXd Psi(1, features->size());
  features->fill(row, Psi);
  return Psi.transpose();
}

/// Writes a kernel and returns it, or reads one in place of a null. Its `points` are the probes, as it sees them.
// NOLINTBEGIN(misc-no-recursion): a kernel is a tree, whose depth the container limits.
template <class Scalar>
class KernelTransfer {
  using Pointer = KernelPointer<Scalar>;

 public:
  KernelTransfer(Entry entry, Context<Scalar>& context, const Eigen::MatrixXd& points, Pointer kernel)
      : entry_(std::move(entry)), context_(context), points_(points), kernel_(std::move(kernel)) {
    if (kernel_) description_ = kernel_->describe();
    transfer(entry_, description_);
  }

  [[nodiscard]] Pointer run() {
    const Pointer built = by_name();
    return kernel_ ? kernel_ : built;
  }

 private:
  Pointer by_name() {
    const std::string& name = description_.name;
    if (name == "+") return detail::sum_node<Scalar>(parts(points_, any_size));
    if (name == "*") {
      const std::vector<Pointer> both = parts(points_, 2);
      return detail::product_node<Scalar>(both[0], both[1]);
    }
    if (name == "scaled") return detail::scaled_node<Scalar>(parts(points_, 1)[0], description_["variance"][0]);
    if (name == "power") return power();
    if (name == "on_columns") return columns();
    if (name == "weighted") return weighted();
    if (name == "RadialKernel") return radial();
    if (name == "FeatureMap") return feature_map();
    if (name == "SpectralKernel") return spectral();
    Pointer plain = plain_kernel<Scalar>(description_);
    entry_.require(plain != nullptr, "is " + printable(name) + ", which is no built-in kernel");
    for (const Field& field : description_.fields) {
      if (field.name != "seed") field.value.require_dimension(name, printable(field.name), points_.cols());
    }
    if (name == "RandomReluFeatures" || name == "RandomFourierFeatures") check_draws(kernel_ ? *kernel_ : *plain);
    return plain;
  }

  std::vector<Pointer> parts(const Eigen::MatrixXd& points, Index count) {
    std::vector<Pointer> list = kernel_ ? parts_of(*kernel_) : std::vector<Pointer>();
    if (kernel_ && description_.name == "power") list = {detail::matern_node<Scalar>(description_.parts.at(0))};
    entry_["parts"].list(
        list, [&](const Entry& item, Pointer& part) { part = KernelTransfer(item, context_, points, part).run(); });
    entry_.require(count == any_size ? !list.empty() : std::ssize(list) == count, "has the wrong number of parts");
    return list;
  }

  Pointer power() {
    const Pointer base = parts(points_, 1)[0];
    entry_.require(base->describe().name == "Matern", "is not a power of Matern");
    return base->power(description_["beta"][0]);
  }

  Pointer columns() {
    Indices chosen;
    for (const double column : description_["columns"].values()) {
      entry_.require(column >= 0 && column < static_cast<double>(points_.cols()), "has a column out of range");
      chosen.push_back(static_cast<Index>(column));
    }
    return detail::columns_node<Scalar>(parts(points_(Eigen::indexing::all, chosen), 1)[0], chosen);
  }

  Pointer weighted() {
    constexpr FunctionKind kind{"the weight of a weighted kernel", "weighted(kernel, w)"};
    const Pointer inner = parts(points_, 1)[0];
    const UserFunction weight = kernel_ ? static_cast<const detail::WeightedNode<Scalar>&>(*kernel_).weight()
                                        : kind.take(entry_, context_.functions.weights);
    transfer_witness<Scalar>(entry_["witness"], kind, weight.values(), points_);
    return detail::weighted_node<Scalar>(inner, weight);
  }

  Pointer radial() {
    constexpr FunctionKind kind{"the profile of a RadialKernel", "RadialKernel(profile)"};
    const Pointer given = kernel_ ? kernel_ : kind.take(entry_, context_.functions.profiles);
    Description standard = given->describe();
    for (Field& field : standard.fields) field.value = 1;
    const Pointer unit = given->rebuilt(standard);
    const Eigen::VectorXd radii{{0, 0.03, 0.17, 0.41, 0.83, 1.3, 2.9, 7.1}};
    const auto profile = [&](const Eigen::VectorXd& r) -> Eigen::VectorXd {
      return paired_gram(*unit, value_at<Scalar>(r), value_at<Scalar>(0 * r)).template cast<double>();
    };
    transfer_witness<Scalar>(entry_["witness"], kind, profile, radii);
    return given->rebuilt(with_values(standard, description_));
  }

  Pointer feature_map() {
    constexpr FunctionKind kind{"the features of a FeatureMap", "FeatureMap(function)"};
    Pointer given = kernel_ ? kernel_ : kind.take(entry_, context_.functions.feature_maps);
    const auto features = [&](const Eigen::VectorXd& x) { return features_at(*given, x); };
    transfer_witness<Scalar>(entry_["witness"], kind, features, points_);
    return given;
  }

  /// Random features are drawn again from their seed. Their values at the centre vouch for the count, before anything
  /// is allocated, and for the generator.
  void check_draws(const KernelNode<Scalar>& kernel) const {
    for (const double part : description_["seed"].values()) entry_.require(part >= 0 && part < 0x1p53, "has no seed");
    const PerAxis& centre = description_["centre"];
    Eigen::VectorXd point(points_.cols());
    for (Index axis = 0; axis < point.size(); ++axis) point(axis) = centre[axis];
    Eigen::VectorXd saved = kernel_ ? features_at(kernel, point) : Eigen::VectorXd();
    entry_["at_centre"].matrix(saved, {detail::feature_count(description_)});
    entry_.require(kernel_ || saved.isApprox(features_at(kernel, point), 1e-6),
                   "has features that its seed does not give");
  }

  Pointer spectral() {
    const auto* node = dynamic_cast<const SpectralNode<Scalar>*>(kernel_.get());
    const BasisPointer<Scalar> basis = transfer_basis(entry_["basis"], node ? node->basis() : nullptr);
    const Eigen::VectorXd& mu = basis->mu();
    const Indices chosen = spread_indices(mu.size());
    for (const Index i : chosen) context_.mu.push_back(mu(i));

    const Entry entry = entry_["decay"];
    Description saved = node ? node->decay().describe() : Description();
    transfer(entry, saved);
    Decay decay = SobolevDecay();
    if (saved.name == "SobolevDecay") return node ? kernel_ : spectral_node<Scalar>(basis, decay.rebuilt(saved));
    constexpr FunctionKind kind{"the decay of a SpectralKernel", "Decay(function)"};
    decay = node ? node->decay() : kind.take(entry, context_.functions.decays).rebuilt(saved);
    Eigen::VectorXd modes(chosen.size());
    for (Index k = 0; k < modes.size(); ++k) modes(k) = static_cast<double>(chosen[k]);
    const auto logarithm = [&](const Eigen::VectorXd& mode) -> Eigen::VectorXd {
      const auto i = static_cast<Index>(mode(0));
      return Eigen::VectorXd::Constant(1, std::log(decay(i, mu(i)) + 1e-300));
    };
    transfer_witness<Scalar>(entry["witness"], kind, logarithm, modes);
    return node ? kernel_ : spectral_node<Scalar>(basis, decay);
  }

  /// The μ_i vouch for the number of modes, before anything is allocated, and for their order.
  BasisPointer<Scalar> transfer_basis(const Entry& entry, BasisPointer<Scalar> basis) {
    Description saved = basis ? basis->describe() : Description();
    transfer(entry, saved);
    if (saved.name == "EmpiricalBasis") return transfer_learnt(entry, basis);
    const std::map<std::string, Boundary> boxes = {
        {"Torus", Boundary::periodic}, {"DirichletBox", Boundary::dirichlet}, {"NeumannBox", Boundary::neumann}};
    const auto box = boxes.find(saved.name);
    entry.require(box != boxes.end() || saved.name == "Sphere", "is no built-in domain");
    Eigen::VectorXd mu = basis ? basis->mu() : Eigen::VectorXd();
    entry["mu"].matrix(mu);
    if (basis) return basis;

    const PerAxis& modes = saved["modes"];
    double count = box == boxes.end() ? modes[0] + 1 : 1;
    for (const double m : modes.values())
      count *= saved.name == "Torus" ? 2 * m + 1 : saved.name == "DirichletBox" ? m : m + 1;
    entry.require(count == static_cast<double>(mu.size()), "has the wrong number of modes");
    if (box == boxes.end()) {
      basis = sphere_basis<Scalar>(modes);
    } else {
      const Box domain(box->second, saved["lower"], saved["upper"]);
      entry.require(domain.dimension() == modes.size(), "has the wrong dimension");
      basis = box_basis<Scalar>(domain, modes);
    }
    entry.require(basis->dimension() == points_.cols() && basis->mu().isApprox(mu, 1e-9), "does not give its modes");
    return basis;
  }

  BasisPointer<Scalar> transfer_learnt(const Entry& entry, const BasisPointer<Scalar>& basis) {
    EmpiricalState<Scalar> read;
    auto& state = basis ? to_write(dynamic_cast<const EmpiricalBasis<Scalar>&>(*basis).state()) : read;
    read.kernel = parts(points_, 1)[0];
    entry["points"].matrix(state.points, {any_size, points_.cols()});
    entry["landmarks"].matrix(state.landmarks, {any_size, points_.cols()});
    entry["eigenvalues"].matrix(state.eigenvalues);
    entry["coefficients"].matrix(state.coefficients, {state.landmarks.rows(), state.eigenvalues.size()});
    entry.require(state.coefficients.size() > 0 && state.eigenvalues.minCoeff() > 0, "has no spectrum");
    state.kernel->check("load", Functionals<Scalar>(SharedMatrix<Scalar>(view_of(state.landmarks))), 0);
    return basis ? basis : empirical_basis<Scalar>(std::move(read));
  }

  Entry entry_;
  Context<Scalar>& context_;
  const Eigen::MatrixXd& points_;
  Pointer kernel_;
  Description description_;
};
// NOLINTEND(misc-no-recursion)

}  // namespace mercer::io
