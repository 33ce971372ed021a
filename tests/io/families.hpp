// Small models of every family, and what they answer to every call.
#pragma once

#include <cmath>
#include <functional>
#include <map>
#include <mercer/io.hpp>
#include <sstream>
#include <string>
#include <vector>

namespace mercer::test::families {

inline const auto profile = [](auto r) { return 1 / (1 + r * r); };
inline const auto weight = [](const auto& x) { return 1 + x(0) * x(0); };
inline const auto features = [](const auto& x) { return std::array{x(0), x(0) * x(0), 1 - x(0) * x(0) * x(0)}; };
inline const auto terms = [](const auto& x) { return std::array{x(0) * x(0), 2 + x(0)}; };
inline const auto mean = [](const auto& x) { return 3 * x(0); };
inline const auto decay = [](double mu) { return std::exp(-mu / 200); };
inline const auto symbol = [](double mu) { return 1 + std::sqrt(mu); };

template <class Scalar, class File>
Model<Scalar> load_with_functions(File&& file) {
  return load<Scalar>(file, RadialKernel<Scalar>(profile), weighted(FeatureMap<Scalar>(features), weight), Decay(decay),
                      Trend::basis(terms), Trend::known(mean), SpectralOperator(symbol));
}

template <class Scalar>
std::string bytes_of(const Model<Scalar>& model, const Metadata& metadata = {}) {
  std::ostringstream out;
  save(model, out, metadata);
  return out.str();
}

/// Unit vectors in three dimensions, and otherwise points of the unit cube.
template <class Scalar>
Matrix<Scalar> points(Index count, Index dimension, std::uint64_t seed) {
  Matrix<Scalar> X = random_uniform<Scalar>(count, dimension, seed);
  if (dimension == 3) X.rowwise().normalize();
  return X;
}

template <class Scalar>
Observations<Scalar> sampled(Index count, std::uint64_t seed, const Operator& op = identity(), Index dimension = 2) {
  const Matrix<Scalar> X = points<Scalar>(count, dimension, seed);
  return observe(op, Matrix<Scalar>(X), Vector<Scalar>((3 * X.rowwise().sum()).array().sin()));
}

/// The result of each call, or the message with which it is refused.
template <class Scalar>
std::map<std::string, std::string> answers(const Model<Scalar>& model) {
  const Matrix<Scalar> Q = points<Scalar>(5, model.dimension(), 90);
  const Observations<Scalar> more = sampled<Scalar>(3, 91, identity(), model.dimension());
  const Observations<Scalar>* data = model.state().posterior->data();
  const auto number = [](double x) { return Eigen::VectorXd(Eigen::VectorXd::Constant(1, x)); };
  std::map<std::string, std::string> result;
  const auto ask = [&](const char* call, const auto& compute) {
    try {
      const auto values = compute();
      result[call] =
          join_text(std::hexfloat, values.format(Eigen::IOFormat(Eigen::StreamPrecision, Eigen::DontAlignCols)));
    } catch (const Error& error) {
      result[call] = error.what();
    }
  };
  ask("predict", [&] { return model.predict(Q); });
  ask("slope", [&] { return model.predict(partial(0), Q); });
  ask("variance", [&] { return model.variance(Q); });
  ask("predictive_variance", [&] { return model.predictive_variance(Q); });
  ask("covariance", [&] { return model.covariance(Q); });
  ask("variance_gradient", [&] { return model.variance_gradient(Q); });
  ask("sample", [&] { return model.sample(Q, 2, 7); });
  ask("power_function", [&] { return model.power_function(Q); });
  ask("error_bound", [&] { return model.error_bound(Q, 1e6, 1); });
  ask("likelihood", [&] { return number(model.log_marginal_likelihood()); });
  ask("norm", [&] { return number(model.norm()); });
  ask("left out", [&] { return model.leave_one_out().mean; });
  ask("left out variance", [&] { return model.leave_one_out().variance; });
  ask("left out, given", [&] { return model.leave_one_out(more).mean; });
  ask("refit", [&] { return model.refit(random_normal<Scalar>(data ? data->size() : 1, 1, 3)).predict(Q); });
  ask("update", [&] { return model.update(more).predict(Q); });
  ask("updated variance", [&] { return model.update(more).variance(Q); });
  ask("weights", [&] { return model.weights(); });
  ask("trend", [&] { return model.trend_coefficients(); });
  ask("inducing_points", [&] { return model.inducing_points(); });
  for (const Index row : model.active_rows()) result["active_rows"] += join_text(row, " ");
  result["report"] = join_text(std::hexfloat, model.report(), " ", model.kernel());
  return result;
}

/// Each kind of posterior, with about `n` rows.
template <class S>
std::map<std::string, Model<S>> posteriors(Index n) {
  const Matern<S> matern({.nu = 2.5, .length_scale = {0.3, 0.4}});
  const SpectralKernel<S> box(NeumannBox({0, 0}, {1, 1}), SobolevDecay{.order = 3, .length_scale = 0.3},
                              {.modes = n / 6});
  const Observations<S> data = sampled<S>(n, 1);
  const Observations<S> exact = sampled<S>(2, 4).exact();
  const Observations<S> mixed = data + sampled<S>(4, 2, coefficient(weight) * partial(0) + identity()).with_noise(0.3) +
                                sampled<S>(3, 3, partial(1)).with_noise(Vector<S>::LinSpaced(3, 1, 2)) + exact + exact;
  const Matrix<S> X = points<S>(n, 2, 1);
  const GaussianProcess gp(matern, {.noise_variance = 0.1, .trend = Trend::linear});
  const SobolevRidge ridge(box, {.gamma = 1e-3, .trend = Trend::linear, .solver = Solver::spectral});
  auto sums = ridge.accumulator();
  constexpr Index many = 21000;  // enough for the fast transform, and so for moments, with as few as 9 modes
  sums.add(sampled<S>(many, 5) + sampled<S>(many, 6, laplacian()).with_noise(50.0) + sampled<S>(40 * n, 7));
  const LowRankOptions low{.noise_variance = 0.1, .rank = 6, .trend = Trend::constant};
  const Operator fractional = SpectralOperator(symbol) + 0.1 * fractional_laplacian(0.3);
  const SpectralKernel<S> decayed(Torus({0, 0}, {1, 1}), decay, {.modes = 2});
  return {
      {"dense", gp.fit(mixed)},
      {"updated", gp.fit(data).update(sampled<S>(5, 8))},
      {"pivoted", MinNormInterpolator(Polynomial<S>({.degree = 2}), {.solver = Solver::dense})
                      .fit(observe(X, X.col(0).cwiseAbs2()))},
      {"spline", SobolevRidge(ThinPlate<S>(), {.trend = Trend::known(2)}).fit(data)},
      {"unseen", gp.fit(sampled<S>(n, 1, partial(0)))},
      {"iterative",
       GaussianProcess(matern,
                       {.noise_variance = 0.1, .trend = Trend::constant, .solver = Solver::iterative, .seed = 5})
           .fit(mixed)},
      {"compact",
       CompactGaussianProcess(Wendland<S>({.length_scale = 0.4}), {.noise_variance = 0.1, .trend = Trend::linear})
           .fit(mixed)},
      {"vecchia", Vecchia(matern, {.noise_variance = 0.1, .neighbours = 5, .trend = Trend::linear}).fit(mixed)},
      {"spectral", ridge.fit(mixed + sampled<S>(40 * n, 5))},
      {"spectral, iterative",
       SobolevRidge(box, {.gamma = 1e-3, .solver = Solver::iterative}).fit(sampled<S>(40 * n, 5))},
      {"spectral, with rows", SobolevRidge(box).fit(sampled<S>(20 * n, 5))},
      {"streamed", sums.fit()},
      {"nystrom", Nystrom(matern, low).fit(data)},
      {"fitc", Fitc(matern, low).fit(mixed)},
      {"vfe", Vfe(matern, low).fit(data)},
      {"svgp", Svgp(matern, Gaussian{0.1}, {.rank = 6}).fit(data)},
      {"bernoulli", Svgp(matern, Bernoulli{}, {.rank = 6}).fit(observe(X, data.values().array().sign()))},
      {"stationary",
       GaussianProcess(SquaredExponential<S>(),
                       {.noise_variance = 0.1, .trend = Trend::constant, .solver = Solver::spectral, .tolerance = 1e-4})
           .fit(sampled<S>(40 * n, 5, identity(), 1))},
      {"bounded", BoundedInterpolator(matern, {.trend = Trend::constant})
                      .fit(within(X, data.values(), 0.1) + between(points<S>(4, 2, 9), 0.9, infinite))},
      {"bounded, inactive", BoundedInterpolator(matern).fit(between(X, -1, 1))},
      {"functions", GaussianProcess(RadialKernel<S>(profile, {.length_scale = 0.4}) + weighted(matern, weight),
                                    {.noise_variance = 0.1, .trend = Trend::basis(terms)})
                        .fit(mixed)},
      {"feature map", GaussianProcess(FeatureMap<S>(features),
                                      {.noise_variance = 0.1, .trend = Trend::known(mean), .solver = Solver::spectral})
                          .fit(data)},
      {"symbol", SobolevRidge(decayed, {.beta = 0.8, .gamma = 1e-2, .solver = Solver::spectral})
                     .fit(sampled<S>(many, 5, fractional))},
      {"symbol, dense",
       SobolevRidge(decayed, {.gamma = 1e-2, .solver = Solver::dense}).fit(sampled<S>(n, 5, fractional))},
  };
}

/// Each kernel, with no parameter at its default.
template <class S>
std::map<std::string, Model<S>> kernels() {
  const Matern<S> matern({.nu = 1.7, .length_scale = {0.3, 0.4, 0.5}, .variance = 2});
  const SobolevDecay sobolev{.order = 2.5, .length_scale = 0.3, .variance = 2};
  const Periodic<S> periodic({.period = 0.7, .length_scale = 2, .variance = 3});
  const std::vector<AnyKernel<S>> all = {
      matern,
      matern.power(1.2),
      SquaredExponential<S>({.length_scale = 0.3, .variance = 2}),
      RationalQuadratic<S>({.alpha = 2, .length_scale = 0.3, .variance = 2}),
      Wendland<S>({.smoothness = 2, .length_scale = 0.8, .variance = 2}),
      Spherical<S>({.length_scale = 0.8, .variance = 2}),
      Cubic<S>(),
      Polyharmonic<S>({.degree = 1, .variance = 2}),
      Polynomial<S>({.degree = 3, .offset = 0, .variance = 2}),
      ArcCosine<S>({.degree = 2, .length_scale = 2, .variance = 2}),
      NeuralTangent<S>({.degree = 2, .length_scale = 2, .variance = 2}),
      PolynomialFeatures<S>({.degree = 1, .length_scale = 2, .variance = 2, .centre = {0.1, 0.2, 0.3}}),
      RandomReluFeatures<S>(
          {.degree = 2, .count = 9, .centre = 0.5, .bias_range = 1, .pointwise = true, .seed = ~0ULL}),
      RandomFourierFeatures<S>({.count = 9, .length_scale = 0.5, .seed = 4}),
      RandomFourierFeatures<S>({.count = 8, .nu = 1.5}),
      SpectralKernel<S>(Torus({0, 0, 0}, {2, 2, 3}), sobolev, {.modes = {1, 2, 0}}),
      2.0 * on_columns(SpectralKernel<S>(DirichletBox({-1, 0}, {2, 2}), sobolev, {.modes = 2}), {2, 0}),
      SpectralKernel<S>(Sphere(), sobolev, {.modes = 3}),
      empirical_spectrum(matern, points<S>(12, 3, 2), {.rank = 4}).power(0.9),
      matern * periodic + 0.5 * on_columns(periodic, {1}) + on_columns(FeatureMap<S>(features), {2}),
  };
  std::map<std::string, Model<S>> models;
  for (const AnyKernel<S>& kernel : all) {
    models[join_text(kernel)] = GaussianProcess(kernel, {.noise_variance = 0.1}).fit(sampled<S>(14, 1, identity(), 3));
  }
  return models;
}

}  // namespace mercer::test::families
