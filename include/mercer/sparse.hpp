// Vecchia and CompactGaussianProcess, for many rows in few dimensions. Needs nanoflann.
#pragma once

#include <mercer/estimators/sparse.hpp>
#include <mercer/mercer.hpp>
