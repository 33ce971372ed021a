// Turns a formula such as `matern(nu = 1.5) + se * periodic(period = 1)` into a kernel, and says what is to be learnt.
#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <mercer/mercer.hpp>
#include <mercer/tune/options.hpp>
#include <numeric>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "fit/arguments.hpp"
#include "fit/schema.hpp"

namespace mercer::examples::fit {

using Covariance = AnyKernel<double>;

/// The sizes from which a parameter that is left out takes its first value.
struct Scales {
  Eigen::VectorXd deviation = {};  ///< Of the data along each axis; positive.
  Eigen::VectorXd lower = {};      ///< The box of all points, queries included.
  Eigen::VectorXd upper = {};
  double variance = 1;          ///< Of the values.
  Eigen::VectorXd finest = {};  ///< The shortest length that the data resolve along each axis, if known.
  int order = 0;                ///< Of the highest derivative.
};

struct KernelChoice {
  Covariance kernel;
  Names held = {};  ///< In the names of `tune`.
  std::vector<ParameterRange> bounds = {};
  bool learns_smoothness = false;
};

[[nodiscard]] inline bool mentions(const Formula& formula, std::string_view name) {
  return formula.is(name) ||
         std::any_of(formula.parts.begin(), formula.parts.end(), [&](const Formula& p) { return mentions(p, name); });
}

[[nodiscard]] inline bool is_spectral(const Formula& call) {
  return call.is("spectral") || call.is("dirichlet") || call.is("torus");
}

class KernelBuilder {
  using Kind = Formula::Kind;

 public:
  KernelBuilder(const Schema& schema, const Scales& scales) : schema_(schema), scales_(scales) {}

  [[nodiscard]] KernelChoice choice(const Formula& formula) {
    Indices axes(schema_.dimension());
    std::iota(axes.begin(), axes.end(), 0);
    KernelChoice result{build(formula, axes), {}, {}, learns_smoothness_};
    for (const auto& [owner, instances] : limits_) {
      for (std::size_t k = 0; k < instances.size(); ++k) {
        const std::string prefix = instances.size() > 1 ? join_text(owner, '#', k + 1) : owner;
        for (const std::string& field : instances[k].held) result.held.push_back(join_text(prefix, '.', field));
        for (const ParameterRange& range : instances[k].bounds) {
          result.bounds.push_back({join_text(prefix, '.', range.name), range.lower});
        }
      }
    }
    return result;
  }

 private:
  struct Limits {
    Names held;
    std::vector<ParameterRange> bounds;
  };

  Covariance build(const Formula& formula, const Indices& axes) {
    if (formula.is("on_columns") && formula.parts.size() == 2) {
      Formula columns = formula.parts[1];
      columns.key.clear();
      const std::vector<Formula> entries = columns.kind == Kind::list ? columns.parts : std::vector{columns};
      return build(formula.parts[0], chosen(entries, axes, true));
    }
    if (formula.kind == Kind::name) return placed(formula, chosen(formula.parts, axes, false));
    if (formula.kind != Kind::sum && formula.kind != Kind::product) {
      throw InvalidInput("kernel: only named kernels can be joined, by + and *. For a factor, give a variance.");
    }
    Covariance result = build(formula.parts.front(), axes);
    for (std::size_t k = 1; k < formula.parts.size(); ++k) {
      const Covariance next = build(formula.parts[k], axes);
      result = formula.kind == Kind::sum ? result + next : result * next;
    }
    return result;
  }

  /// The axes that the arguments without a key pick, by name or by their place in `all`; or else all.
  [[nodiscard]] Indices chosen(const std::vector<Formula>& arguments, const Indices& all, bool by_place) const {
    Indices result;
    for (const Formula& argument : arguments) {
      if (!argument.key.empty()) continue;
      Indices axes;
      for (std::size_t k = 0; by_place && k < all.size(); ++k) {
        if (argument.kind == Kind::number && argument.number == static_cast<double>(k)) axes = {all[k]};
      }
      if (argument.kind == Kind::name && argument.parts.empty()) axes = schema_.axes_of("kernel", argument.name);
      if (axes.empty()) throw InvalidInput("kernel: an argument is an input, or a parameter such as nu = 1.5.");
      for (const Index axis : axes) {
        if (std::find(result.begin(), result.end(), axis) == result.end()) result.push_back(axis);
      }
    }
    return result.empty() ? all : result;
  }

  /// A kernel on some of the axes. On the globe, place has one length scale, and other inputs a factor of their own.
  Covariance placed(const Formula& call, const Indices& axes) {
    Indices place;
    Indices rest;
    for (const Index axis : axes) (schema_.is_lonlat() && axis < 3 ? place : rest).push_back(axis);
    if (place.empty() || rest.empty() || Arguments(call).has("length_scale")) return on_axes(call, axes);
    const Covariance first = on_axes(call, place);
    return first * on_axes(call, rest, false);
  }

  Covariance on_axes(const Formula& call, const Indices& axes, bool has_variance = true) {
    constexpr int most = 16;
    if (++count_ > most) throw InvalidInput("kernel: the formula has more than ", most, " kernels.");
    Arguments arguments(call);
    const double given = arguments.number("variance", scales_.variance);
    const double variance = has_variance ? given : 1;
    const Covariance kernel =
        is_spectral(call) ? spectral(call, arguments, axes, variance) : closed_form(call, arguments, axes, variance);
    arguments.finish();

    learns_smoothness_ = learns_smoothness_ || arguments.is_guessed("nu");
    limits_[is_spectral(call) ? "SobolevDecay" : kernel.describe().name].push_back(limits(call, arguments, axes));
    const bool is_all = std::ssize(axes) == schema_.dimension() && std::is_sorted(axes.begin(), axes.end());
    return is_all ? kernel : on_columns(kernel, axes);
  }

  /// A length below the spacing of the points would pass noise off as signal, and shrink sd at the data.
  [[nodiscard]] Limits limits(const Formula& call, const Arguments& arguments, const Indices& axes) const {
    Limits result{arguments.held(), {}};
    if (call.is("matern") && !arguments.has("nu")) result.held.emplace_back("nu");
    if (scales_.finest.size() == 0 || is_place(axes) || is_spectral(call) || call.is("periodic")) return result;
    for (std::size_t k = 0; arguments.is_left_out("length_scale") && k < axes.size(); ++k) {
      const std::string name = axes.size() == 1 ? "length_scale" : join_text("length_scale[", k, ']');
      result.bounds.push_back({name, scales_.finest(axes[k])});
    }
    return result;
  }

  [[nodiscard]] bool is_place(const Indices& axes) const { return schema_.is_lonlat() && axes == Indices{0, 1, 2}; }

  [[nodiscard]] PerAxis spread(const Indices& axes) const {
    const Eigen::VectorXd deviation = scales_.deviation(axes);
    return is_place(axes) ? PerAxis(deviation.maxCoeff()) : PerAxis(deviation);
  }

  Covariance closed_form(const Formula& call, Arguments& arguments, const Indices& axes, double variance) const {
    const auto length = [&] { return arguments.numbers("length_scale", spread(axes)); };
    if (call.is("matern")) return Matern({arguments.number("nu", scales_.order + 2.5), length(), variance});
    if (call.is("se") || call.is("squared_exponential")) return SquaredExponential({length(), variance});
    if (call.is("rq") || call.is("rational_quadratic")) {
      return RationalQuadratic({arguments.number("alpha", 1), length(), variance});
    }
    if (call.is("periodic")) {
      return Periodic({arguments.numbers("period", spread(axes)), arguments.numbers("length_scale", 1), variance});
    }
    if (call.is("wendland")) return Wendland({arguments.whole("smoothness", scales_.order + 1), length(), variance});
    if (call.is("spherical")) return Spherical({length(), variance});
    if (call.is("cubic")) return Polyharmonic({3, variance});
    if (call.is("thin_plate")) return Polyharmonic({2, variance});
    if (call.is("polyharmonic")) return Polyharmonic({arguments.whole("degree", 3), variance});
    if (call.is("polynomial")) {
      const int degree = arguments.whole("degree", 2);
      return Polynomial({degree, arguments.number("offset", 1), variance});
    }
    if (call.is("arc_cosine")) return ArcCosine({arguments.whole("degree", 1), length(), variance});
    if (call.is("neural_tangent")) return NeuralTangent({arguments.whole("degree", 1), length(), variance});
    throw InvalidInput("kernel: ", shown(call.name), " is not known. Use ", kernel_names, ".");
  }

  Covariance spectral(const Formula& call, Arguments& arguments, const Indices& axes, double variance) const {
    const bool on_sphere = is_place(axes) && call.is("spectral");
    const std::size_t d = on_sphere ? 2 : axes.size();
    if (d > 3) throw InvalidInput("kernel: ", call.name, " takes one to three inputs, not ", d, ". Use matern.");
    constexpr std::array usual_modes = {400, 48, 12};
    const PerAxis modes = arguments.setting("modes", usual_modes.at(d - 1) / (call.is("torus") ? 2 : 1));
    double count = 1;
    for (std::size_t axis = 0; axis < d; ++axis) count *= modes.values()[axis % modes.values().size()];
    if (count > most_modes) throw InvalidInput("kernel: ", count, " modes are too many. Take up to ", most_modes, ".");
    const SobolevDecay decay{arguments.number("order", scales_.order + 1 + static_cast<double>(d) / 2),
                             arguments.number("length_scale", spread(axes)[0]), variance};
    if (on_sphere) return SpectralKernel(Sphere(), decay, {modes});
    const auto on = [&](const auto& box) { return SpectralKernel(box, decay, {modes}); };
    const auto corner = [&](const char* name, const Eigen::VectorXd& usual) {
      const PerAxis given = arguments.setting(name, usual);
      given.require_dimension("kernel", name, std::ssize(axes));
      return given.size() == 1 ? PerAxis(std::vector(d, given[0])) : given;
    };
    const PerAxis from = corner("lower", scales_.lower(axes));
    const PerAxis to = corner("upper", scales_.upper(axes));
    if (call.is("torus")) return on(Torus(from, to));
    return call.is("dirichlet") ? on(DirichletBox(from, to)) : on(NeumannBox(from, to));
  }

  static constexpr Index most_modes = 4'000'000;
  static constexpr const char* kernel_names =
      "matern, se, rq, periodic, wendland, spherical, cubic, thin_plate, polyharmonic, polynomial, arc_cosine, "
      "neural_tangent, spectral, dirichlet or torus";

  const Schema& schema_;
  const Scales& scales_;
  std::map<std::string, std::vector<Limits>> limits_;  // for each kernel of each name, in the order of the formula
  int count_ = 0;
  bool learns_smoothness_ = false;
};

[[nodiscard]] inline KernelChoice kernel_from(std::string_view text, const Schema& schema, const Scales& scales) {
  return KernelBuilder(schema, scales).choice(parse_formula("kernel", text));
}

}  // namespace mercer::examples::fit
