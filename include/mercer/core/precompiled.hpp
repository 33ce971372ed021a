// Lets a program compile the heavy function templates once, in the target mercer::precompiled.
#pragma once

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a template's name.

/// Compiles `function<Scalar>` in this translation unit.
#define MERCER_INSTANTIATE(function, Scalar) template decltype(function<Scalar>) function<Scalar>

/// MERCER_PRECOMPILE(f) follows a function template on Scalar alone, on a line of its own; MERCER_PRECOMPILE_DOUBLE(f)
/// follows one that is only ever called in double. CMake finds these lines and generates the instantiations.
/// MERCER_PRECOMPILED promises them in both scalars; MERCER_PRECOMPILED_DOUBLE leaves float to whoever uses it.
#if defined(MERCER_PRECOMPILED) || defined(MERCER_PRECOMPILED_DOUBLE)
#define MERCER_PRECOMPILE_DOUBLE(function) extern MERCER_INSTANTIATE(function, double)
#else
#define MERCER_PRECOMPILE_DOUBLE(function) static_assert(true)
#endif

#ifdef MERCER_PRECOMPILED
#define MERCER_PRECOMPILE(function)           \
  extern MERCER_INSTANTIATE(function, float); \
  MERCER_PRECOMPILE_DOUBLE(function)
#else
#define MERCER_PRECOMPILE(function) MERCER_PRECOMPILE_DOUBLE(function)
#endif

// NOLINTEND(bugprone-macro-parentheses)
