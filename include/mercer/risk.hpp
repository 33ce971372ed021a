// Risk analysis: how large the error of a kernel estimator is, and why. It takes arrays, and needs no kernel.
#pragma once

#include <mercer/risk/bounds.hpp>
#include <mercer/risk/decay.hpp>
#include <mercer/risk/estimate.hpp>
#include <mercer/risk/exact.hpp>
#include <mercer/risk/linear_estimator.hpp>
#include <mercer/risk/order.hpp>
#include <mercer/risk/planning.hpp>
#include <mercer/risk/problem.hpp>
#include <mercer/risk/rates.hpp>
#include <mercer/risk/split.hpp>
#include <mercer/risk/tails.hpp>
