// Updated models share one factor in memory, and must not disturb each other.
#include <mercer/io.hpp>
#include <mercer/mercer.hpp>
#include <sstream>
#include <thread>

#include "support/test.hpp"

namespace mercer::test::update {

using Eigen::MatrixXd;
using Eigen::VectorXd;

struct Growing {
  MatrixXd X = random_uniform(300, 2, 1);
  VectorXd y = random_normal(300, 1, 2);
  MatrixXd Q = random_uniform(9, 2, 3);
  GaussianProcess<Matern<double>> process{Matern({.length_scale = 0.2}), {.noise_variance = 0.1}};

  [[nodiscard]] Observations<double> rows(Index first, Index count) const {
    return observe(X.middleRows(first, count), y.segment(first, count));
  }

  /// Against one fit to all the rows.
  void check(const Model<double>& model, const Observations<double>& all) const {
    const Model<double> direct = process.fit(all);
    CHECK(relative_error(model.predict(Q), direct.predict(Q)) < 1e-11);
    CHECK(relative_error(model.variance(Q), direct.variance(Q)) < 1e-11);
  }
};

TEST_CASE("each model in a chain of updates keeps its answers, and can be saved", "[estimators][F34][F37]") {
  const Growing data;
  std::vector<Model<double>> chain = {data.process.fit(data.rows(0, 200))};
  for (Index n = 200; n < 210; ++n) chain.push_back(chain.back().update(data.rows(n, 1)));
  for (Index k = 0; k < std::ssize(chain); ++k) data.check(chain[k], data.rows(0, 200 + k));
  std::stringstream file;
  save(chain[2], file);
  CHECK(load<double>(file).variance(data.Q) == chain[2].variance(data.Q));
}

TEST_CASE("updates of one model from several threads are independent", "[estimators][F35][threads]") {
  const Growing data;
  const Model<double> base = data.process.fit(data.rows(0, 200)).update(data.rows(200, 1));
  std::vector<Model<double>> branches(4);
  std::vector<std::thread> threads;
  threads.reserve(branches.size());
  for (Index k = 0; k < std::ssize(branches); ++k) {
    threads.emplace_back([&, k] { branches[k] = base.update(data.rows(250 + k, 1)); });
  }
  for (std::thread& thread : threads) thread.join();
  data.check(base, data.rows(0, 201));
  for (Index k = 0; k < std::ssize(branches); ++k) data.check(branches[k], data.rows(0, 201) + data.rows(250 + k, 1));
}

}  // namespace mercer::test::update
