// Every call of a model, for each kind of estimator, over sizes, dimensions, scalars and layouts of the points.
#include <benchmark/benchmark.h>

#include <array>
#include <functional>
#include <memory>
#include <mercer/mercer.hpp>
#include <mercer/sparse.hpp>
#include <string>

namespace mercer::benchmarks::calls {

enum class Layout { uniform, row_major, clustered };

struct Shape {
  Index rows;
  Index dimension;
  Layout layout = Layout::uniform;
};

/// Points in the unit cube. Nine in ten of the clustered ones lie in eight cubes of side 0.05.
template <class Scalar>
SharedMatrix<Scalar> points(const Shape& shape, std::uint64_t seed) {
  Matrix<Scalar> X = random_uniform<Scalar>(shape.rows, shape.dimension, seed);
  const Matrix<Scalar> corners = Scalar(0.9) * random_uniform<Scalar>(8, shape.dimension, 0);
  for (Index i = 0; i < shape.rows && shape.layout == Layout::clustered; ++i) {
    if (i % 10 != 0) X.row(i) = corners.row(i % 8) + X.row(i) / 20;
  }
  using ByRows = Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  return shape.layout == Layout::row_major ? SharedMatrix<Scalar>::of(ByRows(X)) : SharedMatrix<Scalar>(std::move(X));
}

template <class Scalar>
class Case {
 public:
  using Fit = std::function<Model<Scalar>(const Observations<Scalar>&)>;

  Case(const Shape& shape, Fit fit) : shape_(shape), fit_(std::move(fit)), X_(points<Scalar>(shape, 1)) {
    y_ = (6 * X_.view().col(0).array()).sin().matrix() + random_normal<Scalar>(shape.rows, 1, 2) / 10;
  }

  [[nodiscard]] Model<Scalar> fit() const { return fit_(observe(X_.view(), y_)); }
  [[nodiscard]] SharedMatrix<Scalar> queries(Index count) const {
    return points<Scalar>({count, shape_.dimension, shape_.layout}, 3);
  }

 private:
  Shape shape_;
  Fit fit_;
  SharedMatrix<Scalar> X_;
  Vector<Scalar> y_;
};

/// Registers NAME/CALL for each call.
template <class Estimator>
void add(const std::string& kind, const Shape& shape, const Estimator& estimator) {
  using Scalar = typename Estimator::Scalar;
  using Call = std::function<void(Model<Scalar>&, const View<Scalar>&)>;
  const std::array<const char*, 3> layouts = {"", "/row_major", "/clustered"};
  const std::string name = join_text(kind, "/n:", shape.rows, "/d:", shape.dimension,
                                     layouts[static_cast<int>(shape.layout)], sizeof(Scalar) == 4 ? "/float/" : "/");
  const auto fit = [estimator](const Observations<Scalar>& data) { return estimator.fit(data); };
  const auto add_run = [&](const std::string& call, auto run) {
    benchmark::RegisterBenchmark((name + call).c_str(), run)->UseRealTime()->Unit(benchmark::kMillisecond);
  };
  add_run("fit", [=](benchmark::State& state) {
    const Case<Scalar> one(shape, fit);
    for ([[maybe_unused]] auto iteration : state) benchmark::DoNotOptimize(one.fit());
  });
  const auto add_call = [&](const std::string& call, Index count, const Call& use) {
    add_run(join_text(call, ":", count), [=](benchmark::State& state) {
      static std::pair<std::string, Model<Scalar>> fitted;  // the calls of one case run one after another
      const Case<Scalar> one(shape, fit);
      if (fitted.first != name) fitted = {name, one.fit()};
      Model<Scalar> model = fitted.second;
      const SharedMatrix<Scalar> Q = one.queries(count);
      for ([[maybe_unused]] auto iteration : state) use(model, Q.view());
    });
  };
  for (const Index count : {1, shape.rows <= 1000 || kind == "spectral" ? 1'000'000 : 100'000}) {
    add_call("predict", count, [](auto& model, const auto& Q) { benchmark::DoNotOptimize(model.predict(Q)); });
  }
  for (const Index count : {1, 1000}) {
    add_call("predictive_variance", count,
             [](auto& model, const auto& Q) { benchmark::DoNotOptimize(model.predictive_variance(Q)); });
  }
  for (const Index count : {100, 3000}) {
    add_call("10_samples", count, [](auto& model, const auto& Q) { benchmark::DoNotOptimize(model.sample(Q, 10, 0)); });
  }
  if (kind == "vecchia") return;
  add_call("update", 1, [](auto& model, const auto& Q) {
    benchmark::DoNotOptimize(model.update(observe(Q, Vector<Scalar>::Zero(1))));
  });
}

template <class Scalar = double>
Matern<Scalar> matern(const Shape& shape) {
  return Matern<Scalar>({.nu = 1.5, .length_scale = 0.2 * std::sqrt(shape.dimension)});
}

template <class Scalar = double>
void add_dense(const Shape& shape) {
  add("dense", shape, GaussianProcess(matern<Scalar>(shape), {.noise_variance = 0.01}));
}

template <class Scalar = double>
void add_inducing(const Shape& shape) {
  add("vfe", shape, Vfe(matern<Scalar>(shape), {.noise_variance = 0.01, .rank = 300}));
}

template <class Scalar = double>
void add_spectral(const Shape& shape, Index modes) {
  const SpectralKernel<Scalar> kernel(NeumannBox(0, Eigen::VectorXd::Ones(shape.dimension)),
                                      SobolevDecay{.order = 3, .length_scale = 0.2}, {.modes = modes});
  add("spectral", shape, GaussianProcess(kernel, {.noise_variance = 0.01}));
}

void add_all() {
  for (const Shape shape : {Shape{10, 1}, Shape{300, 1}, Shape{300, 50}, Shape{3000, 1}, Shape{3000, 6},
                            Shape{3000, 50}, Shape{3000, 6, Layout::row_major}, Shape{3000, 6, Layout::clustered}}) {
    add_dense(shape);
  }
  add_dense<float>({3000, 6});
  for (const Shape shape : {Shape{30'000, 6}, Shape{300'000, 6}, Shape{30'000, 50}, Shape{30'000, 6, Layout::row_major},
                            Shape{30'000, 6, Layout::clustered}}) {
    add_inducing(shape);
  }
  add_inducing<float>({30'000, 6});
  add_spectral({300, 2}, 40);
  add_spectral({300'000, 1}, 1000);
  add_spectral({300'000, 3}, 12);
  for (const Shape shape : {Shape{300'000, 2}, Shape{3'000'000, 2}, Shape{300'000, 2, Layout::row_major},
                            Shape{300'000, 2, Layout::clustered}}) {
    add_spectral(shape, 40);
  }
  add_spectral<float>({300'000, 2}, 40);
  for (const Shape shape : {Shape{10'000, 2}, Shape{100'000, 2}, Shape{10'000, 2, Layout::clustered}}) {
    add("vecchia", shape, Vecchia(matern(shape), {.noise_variance = 0.01}));
  }
  for (const Shape shape : {Shape{10'000, 2}, Shape{100'000, 2}}) {
    const Wendland kernel({.length_scale = 4 / std::sqrt(shape.rows)});
    add("compact", shape, CompactGaussianProcess(kernel, {.noise_variance = 0.01}));
  }
}

const bool is_added = (add_all(), true);

}  // namespace mercer::benchmarks::calls
