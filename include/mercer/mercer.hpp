// All of mercer that needs Eigen alone.
#pragma once

#include <mercer/estimators/bounded_interpolator.hpp>
#include <mercer/estimators/exact.hpp>
#include <mercer/estimators/low_rank.hpp>
#include <mercer/kernels/algebra.hpp>
#include <mercer/kernels/any_kernel.hpp>
#include <mercer/kernels/compact.hpp>
#include <mercer/kernels/feature_map.hpp>
#include <mercer/kernels/matern.hpp>
#include <mercer/kernels/network.hpp>
#include <mercer/kernels/periodic.hpp>
#include <mercer/kernels/polynomial.hpp>
#include <mercer/kernels/radial_kernel.hpp>
#include <mercer/kernels/random_features.hpp>
#include <mercer/kernels/rational_quadratic.hpp>
#include <mercer/kernels/splines.hpp>
#include <mercer/kernels/squared_exponential.hpp>
#include <mercer/kernels/transformed.hpp>
#include <mercer/linalg/pivoted_cholesky.hpp>
#include <mercer/operators/observations.hpp>
#include <mercer/operators/trend.hpp>
#include <mercer/spectral/empirical_spectrum.hpp>
#include <mercer/spectral/funk_hecke.hpp>
#include <mercer/spectral/spectral_kernel.hpp>
#include <mercer/spectral/sphere.hpp>
#include <mercer/version.hpp>
