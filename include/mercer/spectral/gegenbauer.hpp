// The polynomials of the addition theorem: Legendre's on the ordinary sphere, Gegenbauer's in any dimension.
#pragma once

#include <mercer/kernels/chunks/angles.hpp>

namespace mercer::detail {

/// Calls use(l, P_l(t)) for l = 0, ..., count − 1, for unit vectors with `dimension` coordinates and with P_l(1) = 1.
/// The recurrence is on differences (Reinsch), in 1 − |t|, so it loses nothing near t = ±1.
template <class Use>
void for_each_gegenbauer(const Angles& angles, Index dimension, Index count, const Use& use) {
  const Chunk<double> gap = angles.gap();
  Chunk<double> value = Chunk<double>::Ones();
  Chunk<double> difference = Chunk<double>::Zero();
  for (Index l = 0; l < count; ++l) {
    use(l, value);
    const double share = l == 0 ? 0 : static_cast<double>(l) / static_cast<double>(l + dimension - 2);
    difference = angles.sign * (share * difference - (1 + share) * gap * value);
    value = angles.sign * value + difference;
  }
}

}  // namespace mercer::detail
