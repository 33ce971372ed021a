// The version of mercer. CMake and pkg-config read it from here.
#pragma once

#define MERCER_VERSION_MAJOR 0
#define MERCER_VERSION_MINOR 1
#define MERCER_VERSION_PATCH 0

/// One number to compare: 1.2.3 is 10203.
#define MERCER_VERSION (MERCER_VERSION_MAJOR * 10000 + MERCER_VERSION_MINOR * 100 + MERCER_VERSION_PATCH)
