// What `tune` found, and why it stopped.
#pragma once

#include <algorithm>
#include <array>
#include <mercer/core/errors.hpp>
#include <mercer/core/types.hpp>
#include <mercer/selection/criterion.hpp>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

namespace mercer {

struct Parameter {
  std::string name = {};
  double value = 0;
  bool fixed = false;  ///< By request, or because another parameter has the same effect, or the data say nothing of it.
  bool at_bound = false;
};

/// The kernel's parameters in the order of its formula, then the noise. Prints a line for each.
class Parameters : public std::vector<Parameter> {
 public:
  using std::vector<Parameter>::operator[];

  [[nodiscard]] const Parameter& operator[](std::string_view name) const {
    const auto found = std::find_if(begin(), end(), [&](const Parameter& p) { return p.name == name; });
    if (found == end()) throw InvalidInput("No parameter is named ", name, ". These are:\n", *this);
    return *found;
  }

  friend std::ostream& operator<<(std::ostream& out, const Parameters& parameters) {
    std::size_t width = 0;
    for (const Parameter& parameter : parameters) width = std::max(width, parameter.name.size());
    for (const auto& [name, value, fixed, at_bound] : parameters) {
      out << "  " << name << std::string(width + 2 - name.size(), ' ') << value << (fixed ? " (fixed)" : "")
          << (at_bound ? " (at a bound)" : "") << '\n';
    }
    return out;
  }
};

enum class Outcome {
  converged,
  evaluation_limit,  ///< It was still improving after max_evaluations.
  precision_limit,   ///< The gradient is not zero, but steps along it fail or are lost in rounding.
  no_information,    ///< The trend explains the data, so the kernel is as it was.
};

inline std::ostream& operator<<(std::ostream& out, Outcome outcome) {
  constexpr std::array<std::string_view, 4> texts = {"converged", "not converged (max_evaluations reached)",
                                                     "not converged (further steps are lost in rounding)",
                                                     "not tuned (the data have no spread)"};
  return out << texts.at(static_cast<std::size_t>(outcome));
}

struct TuneReport {
  bool converged = false;
  Outcome outcome = Outcome::converged;
  Criterion criterion = Criterion::likelihood;
  /// The total log likelihood, or log density of the rows left out; larger is better. For GCV it is the log likelihood
  /// of errors whose mean square is the score.
  double log_likelihood = 0;
  double standard_error = 0;  ///< Of that, if it comes from random probes.
  Parameters parameters = {};
  std::vector<std::string> at_bounds = {};  ///< The names of the parameters that ended at a bound.
  Index evaluations = 0;                    ///< On all the data.
  Index subsample_evaluations = 0;
  Index rejected = 0;  ///< Evaluations on all the data that failed.
  double seconds = 0;

  friend std::ostream& operator<<(std::ostream& out, const TuneReport& report) {
    out << report.outcome << ": " << report.criterion << ' ' << report.log_likelihood;
    if (report.standard_error > 0) out << " ± " << report.standard_error;
    out << " after " << report.evaluations << " evaluations";
    if (report.rejected > 0) out << " (" << report.rejected << " rejected)";
    if (report.subsample_evaluations > 0) out << " and " << report.subsample_evaluations << " on subsamples";
    return out << ", " << report.seconds << " s\n" << report.parameters;
  }
};

}  // namespace mercer
