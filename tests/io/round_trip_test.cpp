// A loaded model gives the same bits as the saved one, in every call.
#include "io/families.hpp"
#include "support/test.hpp"

namespace mercer::test::round_trip {

using namespace families;

template <class Scalar>
void check_round_trips(const std::map<std::string, Model<Scalar>>& models) {
  for (const auto& named : models) {
    CAPTURE(named.first);
    const std::string bytes = bytes_of(named.second);
    const Model<Scalar> loaded = load_with_functions<Scalar>(std::istringstream(bytes));
    const auto found = answers(loaded);
    for (const auto& expected : answers(named.second)) {
      CAPTURE(expected.first);
      CHECK(found.at(expected.first) == expected.second);
    }
    CHECK(found.at(named.first == "unseen" ? "slope" : "predict").find("0x") != std::string::npos);
    CHECK((bytes_of(loaded) == bytes));
  }
}

TEMPLATE_TEST_CASE("every posterior gives the same bits after loading", "[io]", double, float) {
  check_round_trips(posteriors<TestType>(24));
}

TEMPLATE_TEST_CASE("every kernel gives the same bits after loading", "[io]", double, float) {
  check_round_trips(kernels<TestType>());
}

TEST_CASE("a loaded Fitc still knows its exact rows", "[io][F12]") {
  const Observations data = observe(column({0, 1, 2.5}), column({1, -1, 0.5}));
  const Model saved = Fitc(Matern{}, {.noise_variance = 0, .inducing_points = column({0, 2})}).fit(data);
  const Model loaded = load_with_functions<double>(std::istringstream(bytes_of(saved)));
  CHECK(relative_error(loaded.update(data).variance(column({1.5})), saved.variance(column({1.5}))) < 1e-12);
  CHECK_ERROR(InvalidInput, "rows 1 and 3 are duplicates", loaded.update(observe(column({1}), column({2}))));
}

TEST_CASE("arrays of many tiles give the same bits after loading", "[io]") {
  const Matern matern({.nu = 1.5, .length_scale = 0.2});
  const SpectralKernel box(DirichletBox({0, 0}, {1, 1}), SobolevDecay{.order = 3}, {.modes = 26});
  check_round_trips<double>({
      {"dense", GaussianProcess(matern, {.noise_variance = 0.1}).fit(sampled<double>(301, 1))},
      {"vecchia", Vecchia(matern, {.noise_variance = 0.1, .neighbours = 20}).fit(sampled<double>(801, 1))},
      {"stationary",
       GaussianProcess(SquaredExponential<>{}, {.noise_variance = 0.1}).fit(sampled<double>(2500, 1, identity(), 1))},
      {"spectral", SobolevRidge(box).fit(sampled<double>(20001, 1))},
  });
}

}  // namespace mercer::test::round_trip
