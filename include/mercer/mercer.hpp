// All of mercer that needs Eigen alone.
#pragma once

#include <mercer/estimators/exact.hpp>
#include <mercer/estimators/low_rank.hpp>
#include <mercer/kernels/any_kernel.hpp>
#include <mercer/kernels/feature_map.hpp>
#include <mercer/kernels/matern.hpp>
#include <mercer/kernels/network.hpp>
#include <mercer/kernels/random_features.hpp>
#include <mercer/kernels/squared_exponential.hpp>
#include <mercer/linalg/pivoted_cholesky.hpp>
#include <mercer/operators/observations.hpp>
#include <mercer/operators/trend.hpp>
#include <mercer/spectral/empirical_spectrum.hpp>
#include <mercer/spectral/funk_hecke.hpp>
#include <mercer/spectral/spectral_kernel.hpp>
#include <mercer/spectral/sphere.hpp>
#include <mercer/version.hpp>
