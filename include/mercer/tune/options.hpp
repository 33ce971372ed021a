// What can be asked of `tune`.
#pragma once

#include <cstdint>
#include <mercer/core/progress.hpp>
#include <mercer/core/types.hpp>
#include <mercer/selection/criterion.hpp>
#include <string>
#include <vector>

namespace mercer {

/// Keeps the parameters that `name` picks within a range. An end left at 0 or infinity comes from the data.
struct ParameterRange {
  std::string name = {};
  double lower = 0;
  double upper = infinite;
};

/// A name is one that `parameters` prints, such as "Matern.length_scale[1]". Without the kernel or the axis, it picks
/// that parameter in every kernel or along every axis. A kernel's name alone picks all of its parameters.
struct TuneOptions {
  Criterion criterion = Criterion::likelihood;
  std::vector<std::string> fixed = {};  ///< The parameters that keep their values.
  std::vector<ParameterRange> bounds = {};
  bool smoothness = false;       ///< Also tune Matérn's ν.
  bool inducing_points = false;  ///< Also move the inducing points.
  bool warm_start = false;       ///< Start from the current parameters alone, on all the data.
  Index starts = 4;              ///< How many starts to take from the data, besides the current parameters.
  double tolerance = 1e-6;       ///< Stops when steps gain less log likelihood than this for each row.
  Index max_evaluations = 500;   ///< On all the data, in one run of the optimiser.
  std::uint64_t seed = 0;        ///< Picks the subsamples.
  ProgressCallback progress = {};
};

}  // namespace mercer
