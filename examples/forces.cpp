// The potential energy of formaldehyde from 200 geometries: observing the forces too makes it far more accurate.
#include <iostream>
#include <mercer/mercer.hpp>

#include "support/data.hpp"
#include "support/main.hpp"
#include "support/plot.hpp"

namespace mercer::examples::forces {

using Eigen::MatrixXd;
using Eigen::VectorXd;

constexpr double kcal_per_mol = 23.060542;  // in an electronvolt

/// Geometries as six inverse distances, which do not change when the molecule moves or turns.
struct Molecules {
  MatrixXd descriptors;
  std::vector<MatrixXd> slopes;  ///< Of the descriptors, along each of the twelve coordinates.
  VectorXd energy;
  MatrixXd forces;

  /// The columns are twelve coordinates, the energy, and twelve forces.
  explicit Molecules(const MatrixXd& rows)
      : descriptors(rows.rows(), 6),
        slopes(12, MatrixXd::Zero(rows.rows(), 6)),
        energy(rows.col(12)),
        forces(rows.middleCols(13, 12)) {
    for (Index a = 0, pair = 0; a < 4; ++a) {
      for (Index b = a + 1; b < 4; ++b, ++pair) {
        const MatrixXd apart = rows.middleCols(3 * a, 3) - rows.middleCols(3 * b, 3);
        descriptors.col(pair) = apart.rowwise().norm().cwiseInverse();
        for (Index axis = 0; axis < 3; ++axis) {
          slopes[3 * b + axis].col(pair) = apart.col(axis).array() * descriptors.col(pair).array().cube();
          slopes[3 * a + axis].col(pair) = -slopes[3 * b + axis].col(pair);
        }
      }
    }
  }

  /// By the chain rule, a force is minus a directional derivative in the descriptors.
  [[nodiscard]] Operator force(Index coordinate) const { return -directional(slopes[coordinate]); }
};

void run() {
  const Table table = load_data("h2co");
  const Molecules train(table.values.topRows(200));
  const Molecules held_out(table.where("split", 2).values);
  const GaussianProcess estimator(SquaredExponential({.length_scale = 0.5}),
                                  {.noise_variance = 1e-10, .trend = Trend::known(train.energy.mean())});

  Panel errors({.title = "Errors on 401 other geometries",
                .x_label = "energy above the lowest (kcal/mol)",
                .y_label = "error of the energy (kcal/mol)",
                .log_y = true,
                .legend = Legend::top_left});
  const auto score = [&](const char* name, const Observations<>& data) {
    const auto model = estimator.fit(data);
    const VectorXd error = kcal_per_mol * (model.predict(held_out.descriptors) - held_out.energy).cwiseAbs();
    double force_error = 0;
    for (Index k = 0; k < 12; ++k) {
      const VectorXd predicted = model.predict(held_out.force(k), held_out.descriptors);
      force_error += kcal_per_mol * (predicted - held_out.forces.col(k)).cwiseAbs().mean() / 12;
    }
    std::cout << name << ": mean error " << error.mean() << " kcal/mol in energy, " << force_error
              << " kcal/mol/Å in force\n";
    errors.points(kcal_per_mol * (held_out.energy.array() - held_out.energy.minCoeff()).matrix(), error,
                  {.label = name});
  };

  Observations<> data = observe(train.descriptors, train.energy);
  score("energies alone", data);
  for (Index k = 0; k < 12; ++k) data += observe(train.force(k), train.descriptors, train.forces.col(k));
  score("energies and forces", data);
  save_figure(picture_path("forces"), {errors});
}

}  // namespace mercer::examples::forces

int main(int argc, char** argv) {
  using namespace mercer::examples;
  return run_example(argc, argv, "A molecule's potential energy from energies and forces.", forces::run);
}
