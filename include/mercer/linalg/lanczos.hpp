// What the tridiagonal matrix of a Lanczos process says about the matrix it came from: its spectrum and its traces.
#pragma once

#include <algorithm>
#include <cmath>
#include <mercer/core/errors.hpp>
#include <mercer/core/types.hpp>
#include <mercer/linalg/quadrature.hpp>
#include <span>
#include <vector>

namespace mercer::linalg {

/// T = QᵀAQ, where Q is an orthonormal basis of the Krylov space of A and a vector z.
struct Tridiagonal {
  std::vector<double> diagonal = {};
  std::vector<double> beside = {};  ///< One entry fewer.
  double squared_norm = 0;          ///< zᵀz.
};

/// The rule for zᵀf(A)z, which is exact for polynomials f of degree below twice the number of nodes.
/// The nodes are the eigenvalues of T, and the weights come from the first entries of its eigenvectors (Golub and
/// Welsch). Implicit QL steps that carry only that row cost O(k²), where all the eigenvectors would cost O(k³).
[[nodiscard]] inline QuadratureRule gauss_rule(const Tridiagonal& T) {
  const Index size = std::ssize(T.diagonal);
  if (size == 0) return {};
  Eigen::VectorXd d = Eigen::Map<const Eigen::VectorXd>(T.diagonal.data(), size);
  std::vector<double> e = T.beside;
  Eigen::VectorXd first = Eigen::VectorXd::Zero(size);
  e.resize(size);
  first[0] = 1;
  for (Index top = 0, sweeps = 0; top < size; ++sweeps) {
    if (sweeps > 60 * size) throw NumericalError("A tridiagonal eigenproblem did not converge.");
    Index end = top;
    while (end + 1 < size && std::abs(e[end]) > machine_epsilon<double> * (std::abs(d[end]) + std::abs(d[end + 1]))) {
      ++end;
    }
    if (end == top) {
      ++top;
      continue;
    }
    const double gap = (d[top + 1] - d[top]) / (2 * e[top]);
    double lead = d[end] - d[top] + e[top] / (gap + std::copysign(std::hypot(gap, 1), gap));  // Wilkinson's shift
    double sine = 1;
    double cosine = 1;
    double moved = 0;
    Index i = end - 1;
    for (; i >= top; --i) {
      const double bulge = sine * e[i];
      const double kept = cosine * e[i];
      const double length = e[i + 1] = std::hypot(bulge, lead);
      if (length == 0) break;
      sine = bulge / length;
      cosine = lead / length;
      const double lower = d[i + 1] - moved;
      const double mixed = (d[i] - lower) * sine + 2 * cosine * kept;
      moved = sine * mixed;
      d[i + 1] = lower + moved;
      lead = cosine * mixed - kept;
      const double next = first[i + 1];
      first[i + 1] = sine * first[i] + cosine * next;
      first[i] = cosine * first[i] - sine * next;
    }
    d[i + 1] -= moved;
    if (i < top) e[top] = lead;
    e[end] = 0;
  }
  for (double& weight : first) weight *= weight * T.squared_norm;
  return {std::move(d), std::move(first)};
}

/// The ratio of the extreme eigenvalues of T, which approaches the condition number of A from below.
[[nodiscard]] inline double condition_estimate(const Tridiagonal& T) {
  if (T.diagonal.empty()) return 1;
  const Eigen::VectorXd nodes = gauss_rule(T).nodes;
  return nodes.maxCoeff() / std::max(nodes.minCoeff(), machine_epsilon<double> * nodes.maxCoeff());
}

/// The mean of at least two independent samples, with its standard error.
[[nodiscard]] inline Estimate sample_mean(std::span<const double> samples) {
  const auto count = static_cast<double>(samples.size());
  double mean = 0;
  double spread = 0;
  for (const double sample : samples) mean += sample / count;
  for (const double sample : samples) spread += (sample - mean) * (sample - mean);
  return {mean, std::sqrt(spread / (count * (count - 1)))};
}

/// log |A|, from the processes of at least two probes z with E zzᵀ = I (Ubaru, Chen and Saad). Those of `pcg` give
/// log |A| − log |P| for its preconditioner P, if the right-hand sides b have E bbᵀ = P.
[[nodiscard]] inline Estimate estimate_log_determinant(std::span<const Tridiagonal> probes) {
  std::vector<double> samples;
  for (const Tridiagonal& T : probes) samples.push_back(gauss_rule(T).integrate([](double x) { return std::log(x); }));
  const Estimate estimate = sample_mean(samples);
  if (!std::isfinite(estimate.value)) {
    throw NumericalError("The system's condition is too poor for a log determinant. Allow more noise.");
  }
  return estimate;
}

}  // namespace mercer::linalg
