// The Argo example's models, at the parameters that it tunes on the training rows.
#include <mercer/kernels/matern.hpp>
#include <mercer/sparse.hpp>
#include <mercer/spectral/sphere.hpp>

#include "support/data.hpp"

namespace mercer::test::argo {

TEST_CASE("Matern 1/2 on unit vectors predicts Argo temperatures", "[sphere][data]") {
  const auto table = load_or_skip("argo");
  if (!table) return;
  const auto test_error = [&](Index dimension, const Matern<>& kernel, double noise) {
    const auto inputs = [&](const Table& rows) -> Eigen::MatrixXd {
      Eigen::MatrixXd X(rows.values.rows(), 4);
      X << unit_vectors(rows.column("lon"), rows.column("lat")), rows.column("day");
      return X.leftCols(dimension);
    };
    const Table train = table->where("test", 0);
    const Table test = table->where("test", 1);
    const Vecchia estimator(kernel, {.noise_variance = noise, .trend = Trend::constant});
    const Model<double> model = estimator.fit(observe(inputs(train), train.column("temp100")));
    return std::sqrt((model.predict(inputs(test)) - test.column("temp100")).array().square().mean());
  };
  CHECK(test_error(3, Matern({.nu = 0.5, .length_scale = 5.9, .variance = 500}), 0.72) < 1.2);
  CHECK(test_error(4, Matern({.nu = 0.5, .length_scale = {2.6, 4.6, 1.8, 2500}, .variance = 150}), 0.11) < 1);
}

}  // namespace mercer::test::argo
