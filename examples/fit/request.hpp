// What the user asked for: a field for each flag.
#pragma once

#include <cstdint>
#include <mercer/solvers/report.hpp>
#include <optional>
#include <string>
#include <vector>

#include "support/read_table.hpp"

namespace mercer::examples::fit {

/// A column of a file, as observations of an operator's value.
struct Source {
  std::string path = {};
  std::string column = {};
  std::string observed = "f";
  std::string noise = {};  ///< A standard deviation, or a column of them. Empty: the noise that is learnt.
};

struct Request {
  Source data = {};
  Names inputs = {};
  std::vector<Source> further = {};
  bool log_target = false;
  bool lonlat = false;
  bool standardise = false;
  TableOptions tables = {};

  std::string kernel = {};  ///< This and the next two are chosen if they are empty.
  std::string estimator = {};
  std::string trend = {};
  Solver solver = Solver::automatic;
  std::optional<double> gamma = {};
  std::optional<double> tolerance = {};
  Index neighbours = 0;  ///< This and the rank are chosen if they are 0.
  Index rank = 0;
  std::uint64_t seed = 0;

  std::string at = {};
  Names grid = {};
  std::string predicted = "f";
  bool latent = false;
  bool interval = false;
  Index draws = 50;
  std::string cross_validation = {};

  std::string output = {};
  std::string plot = {};
  std::string save = {};
  std::string load = {};
};

}  // namespace mercer::examples::fit
