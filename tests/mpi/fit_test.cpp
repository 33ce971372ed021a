// Run by mpirun on any number of ranks. Each rank checks its own model.
#include <iostream>
#include <mercer/mpi.hpp>
#include <string>

namespace mercer::test::distributed {

using Eigen::MatrixXd;
using Eigen::VectorXd;

class Checks {
 public:
  Checks() {
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
  }

  [[nodiscard]] int run() {
    const SpectralKernel spectral(NeumannBox({0, 0}, {1, 1}), SobolevDecay{.order = 3, .length_scale = 0.3},
                                  {.modes = 18});
    const Operator smoothing = SpectralOperator([](double mu) { return 1 / (1 + mu / 100); });
    const MatrixXd U = random_uniform(25, 2, 1);
    for (int idle = -1; idle < std::min(size_ - 1, 2); ++idle) {
      equals_one_fit("ridge", SobolevRidge(spectral, {.gamma = 1e-5, .trend = Trend::constant}), smoothing, idle);
      equals_one_fit("FITC", Fitc(Matern(), {.noise_variance = 0.01, .inducing_points = U, .trend = Trend::linear}),
                     partial(0), idle);
    }

    const GaussianProcess estimator(spectral, {.noise_variance = 0.01});
    const bool is_last = rank_ == size_ - 1;
    throws<InvalidInput>("outside", estimator, observe(MatrixXd::Constant(1, 2, is_last ? 7 : 0.5), VectorXd::Ones(1)));
    throws<InvalidInput>("empty", estimator, Observations());
    const GaussianProcess cancelling(spectral,
                                     {.noise_variance = 0.01, .progress = [&](const Progress&) { return !is_last; }});
    throws<Cancelled>("cancelled", cancelling, data_of(rank_, identity()));
    if (size_ > 1) {
      throws<InvalidInput>("different", GaussianProcess(spectral, {.noise_variance = is_last ? 1 : 2}),
                           data_of(rank_, identity()));
      throws<InvalidInput>("duplicate", estimator, observe(U.topRows(1), VectorXd::Constant(1, rank_)).exact());
      throws<InvalidInput>("duplicate", Fitc(Matern(), {.noise_variance = 0, .inducing_points = U.bottomRows(9)}),
                           observe(U.topRows(1), VectorXd::Constant(1, rank_)));
    }
    return failures_;
  }

 private:
  /// The ranks have different kinds of block, in different parts of the square.
  [[nodiscard]] Observations<> data_of(int rank, const Operator& op) const {
    MatrixXd X = random_uniform(600, 2, rank);
    X.col(0) = (X.col(0).array() + rank) / size_;
    const VectorXd y = 3 + (4 * X.array()).sin().rowwise().sum() + 0.1 * random_normal(600, 1, rank).array();
    Observations data = observe(X.topRows(300), y.head(300)) + observe(X.middleRows(300, 2), y.segment(300, 2)).exact();
    data += observe(MatrixXd::Constant(1, 2, 0.5), VectorXd::Constant(1, 4.8)).exact();  // every rank has it
    if (rank % 2 == 0) data += observe(op, X.bottomRows(298), y.tail(298));
    if (rank == 1) data += observe(X.bottomRows(298), y.tail(298)).with_noise(0.3);
    return data.owned();
  }

  /// The rank `idle` has no rows.
  template <class Estimator>
  void equals_one_fit(const std::string& name, const Estimator& estimator, const Operator& op, int idle) {
    Observations all;
    for (int rank = 0; rank < size_; ++rank) all += rank == idle ? Observations() : data_of(rank, op);
    const Observations own = rank_ == idle ? Observations() : data_of(rank_, op);
    const Model expected = estimator.fit(all);
    const MatrixXd Q = random_uniform(9, 2, 9);
    for (const Model<>& model :
         {mpi::fit(estimator, own, MPI_COMM_WORLD), mpi::fit(estimator.accumulator().add(own), MPI_COMM_WORLD)}) {
      check(name + " mean", model.predict(Q).isApprox(expected.predict(Q), 1e-8));
      check(name + " variance", model.variance(Q).isApprox(expected.variance(Q), 1e-8));
      check(name + " likelihood",
            std::abs(model.log_marginal_likelihood() / expected.log_marginal_likelihood() - 1) < 1e-8);
    }
  }

  template <class Kind, class Estimator>
  void throws(const std::string& word, const Estimator& estimator, const Observations<>& data) {
    std::string message;
    try {
      (void)mpi::fit(estimator, data, MPI_COMM_WORLD);
    } catch (const Kind& error) {
      message = error.what();
    }
    check("the error \"" + word + "\", not \"" + message + "\"", message.find(word) != std::string::npos);
  }

  void check(const std::string& what, bool holds) {
    if (holds) return;
    std::cerr << "Rank " << rank_ << " failed: " << what << '\n';
    ++failures_;
  }

  int rank_ = 0;
  int size_ = 1;
  int failures_ = 0;
};

}  // namespace mercer::test::distributed

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int failures = 0;
  try {
    failures = mercer::test::distributed::Checks().run();
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  MPI_Finalize();
  return failures == 0 ? 0 : 1;
}
