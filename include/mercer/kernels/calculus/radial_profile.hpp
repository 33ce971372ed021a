// All that a radial kernel supplies: its profile φ(r), and the derivatives g_j = (r⁻¹ d/dr)^j φ.
#pragma once

#include <memory>
#include <mercer/kernels/chunks/chunk.hpp>
#include <mercer/kernels/kernel_node.hpp>
#include <optional>
#include <span>

namespace mercer::detail {

struct RadialTraits {
  double smoothness = infinite;  ///< Derivatives exist below this order. g_j is bounded at 0 if 2j is below it.
  double support = infinite;     ///< φ is 0 from this r on.
  bool decreasing = true;        ///< True if φ falls from 1 to 0.
  int tail_degree = -1;
  double work = 40;  ///< The operations in one value.
};

/// Arguments are s = r², which may be infinite in `values`.
template <class Scalar>
class RadialProfile {
 public:
  explicit RadialProfile(const RadialTraits& traits) : traits_(traits) {}
  virtual ~RadialProfile() = default;

  [[nodiscard]] const RadialTraits& traits() const { return traits_; }

  /// Replaces each s by variance · φ.
  virtual void values(std::span<Chunk<Scalar>> s, Scalar variance) const = 0;

  /// Writes g[j] for j = first, ..., last, where last < smoothness + 1. Always in double, because the g_j that are
  /// unbounded at 0 would overflow in float. Those may be infinite or NaN at 0.
  virtual void derivatives(const Chunk<double>& s, int first, int last, Chunk<double>* g) const = 0;

  /// The same for the derivatives of the g_j by the logarithm of the profile's own parameter, if it has one.
  virtual void shape_derivatives(const Chunk<double>& /*s*/, int /*first*/, int /*last*/, Chunk<double>* /*g*/) const {}

  /// The profile for points of this dimension. Throws InvalidInput if none is positive definite.
  [[nodiscard]] virtual const RadialProfile& in_dimension(Index /*dimension*/) const { return *this; }

  /// The logarithm of the Fourier transform of φ, at each squared frequency.
  [[nodiscard]] virtual std::optional<Eigen::ArrayXd> log_density(const Eigen::ArrayXd& /*squares*/,
                                                                  Index /*dimension*/) const {
    return std::nullopt;
  }

  /// The kernel of H^beta for the kernel described, or null.
  [[nodiscard]] virtual KernelPointer<Scalar> power(const Description& /*description*/, double /*beta*/) const {
    return nullptr;
  }

 private:
  RadialTraits traits_;
};

template <class Scalar>
using ProfilePointer = std::shared_ptr<const RadialProfile<Scalar>>;

}  // namespace mercer::detail
