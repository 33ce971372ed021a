# Finds other libraries, and downloads those that are needed but missing if MERCER_FETCH is on.
include_guard(GLOBAL)

set_property(GLOBAL PROPERTY mercer_eigen_url https://gitlab.com/libeigen/eigen/-/archive/5.0.1/eigen-5.0.1.tar.gz)

# mercer_dependency(<name> <out> [NEEDED]) sets <out> to what a target should link. For a missing library that is a
# target which does not exist and whose name says what to install, so that CMake stops only those who use it.
function(mercer_dependency name out)
  set(target mercer::dependency::${name})
  set(may_fetch OFF)
  if("NEEDED" IN_LIST ARGN AND MERCER_FETCH)
    set(may_fetch ON)
  endif()
  if(NOT TARGET ${target})
    cmake_language(CALL _mercer_find_${name})
  endif()
  if(NOT TARGET ${target})
    set(target "mercer::missing::${name}--install_it--on_Debian_it_is_${package}")
    if("NEEDED" IN_LIST ARGN AND MERCER_MISSING_LIST)
      file(APPEND "${MERCER_MISSING_LIST}" "${package}\n")
    endif()
  endif()
  set(${out} ${target} PARENT_SCOPE)
endfunction()

# The macros below run inside mercer_dependency. They define ${target} if they can, and name the Debian package.

macro(_mercer_provide)
  add_library(${target} INTERFACE IMPORTED GLOBAL)
  set_property(TARGET ${target} PROPERTY ${ARGN})
endmacro()

# Sets `downloaded` to the unpacked archive, without running its own CMake files.
macro(_mercer_download url)
  message(STATUS "mercer: ${name} is not installed (on Debian: ${package}), so downloading ${url}")
  include(FetchContent)
  FetchContent_Declare(mercer_${name} URL ${url} SOURCE_SUBDIR none)
  FetchContent_MakeAvailable(mercer_${name})
  set(downloaded "${mercer_${name}_SOURCE_DIR}")
endmacro()

macro(_mercer_header_only debian_package header url folder)
  set(package ${debian_package})
  find_path(MERCER_${name}_INCLUDE_DIR ${header})
  if(MERCER_${name}_INCLUDE_DIR)
    _mercer_provide(INTERFACE_INCLUDE_DIRECTORIES "${MERCER_${name}_INCLUDE_DIR}")
  elseif(may_fetch)
    _mercer_download(${url})
    _mercer_provide(INTERFACE_INCLUDE_DIRECTORIES "${downloaded}/${folder}")
  endif()
endmacro()

macro(_mercer_find_eigen)
  set(package libeigen3-dev)
  if(NOT TARGET Eigen3::Eigen)
    find_package(Eigen3 QUIET NO_MODULE)  # no one version or range accepts both 3.4 and 5
  endif()
  if(TARGET Eigen3::Eigen AND NOT (Eigen3_VERSION AND Eigen3_VERSION VERSION_LESS 3.4))
    _mercer_provide(INTERFACE_LINK_LIBRARIES Eigen3::Eigen)
  elseif(may_fetch)
    get_property(url GLOBAL PROPERTY mercer_eigen_url)
    _mercer_download(${url})
    _mercer_provide(INTERFACE_INCLUDE_DIRECTORIES "${downloaded}")
  endif()
endmacro()

macro(_mercer_find_lbfgspp)
  _mercer_header_only(liblbfgspp-dev LBFGSB.h https://github.com/yixuan/LBFGSpp/archive/v0.1.0.tar.gz include)
endmacro()

macro(_mercer_find_nanoflann)
  _mercer_header_only(libnanoflann-dev nanoflann.hpp
    https://github.com/jlblancoc/nanoflann/archive/v1.4.3.tar.gz include)
endmacro()

macro(_mercer_find_json)
  _mercer_header_only(nlohmann-json3-dev nlohmann/json.hpp
    https://github.com/nlohmann/json/archive/v3.11.2.tar.gz include)
endmacro()

macro(_mercer_find_mpi)
  set(package libopenmpi-dev)
  find_package(MPI QUIET COMPONENTS CXX)
  if(MPI_CXX_FOUND)
    _mercer_provide(INTERFACE_LINK_LIBRARIES MPI::MPI_CXX)
    target_compile_definitions(${target} INTERFACE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)  # the obsolete C++ bindings
  endif()
endmacro()

# The rest are for mercer's own programs.

macro(_mercer_find_cli11)
  _mercer_header_only(libcli11-dev CLI/App.hpp https://github.com/CLIUtils/CLI11/archive/v2.1.2.tar.gz include)
endmacro()

macro(_mercer_find_boost_math)
  _mercer_header_only(libboost-math-dev boost/math/special_functions/bessel.hpp
    https://github.com/boostorg/math/archive/boost-1.84.0.tar.gz include)
endmacro()

macro(_mercer_find_spectra)
  _mercer_header_only(libspectra-dev Spectra/SymEigsSolver.h
    https://github.com/yixuan/spectra/archive/v1.0.1.tar.gz include)
endmacro()

macro(_mercer_find_catch2)
  find_package(Catch2 3 QUIET)
  if(Catch2_FOUND)
    _mercer_provide(INTERFACE_LINK_LIBRARIES Catch2::Catch2WithMain)
  else()
    _mercer_header_only(catch2 catch2/catch.hpp
      https://github.com/catchorg/Catch2/archive/v2.13.10.tar.gz single_include)
  endif()
endmacro()

macro(_mercer_find_benchmark)
  set(package libbenchmark-dev)
  find_package(benchmark QUIET)
  if(NOT benchmark_FOUND AND may_fetch)
    _mercer_download(https://github.com/google/benchmark/archive/v1.7.1.tar.gz)
    set(BENCHMARK_ENABLE_TESTING OFF)
    set(BENCHMARK_ENABLE_WERROR OFF)
    add_subdirectory("${downloaded}" "${mercer_${name}_BINARY_DIR}" EXCLUDE_FROM_ALL)
  endif()
  if(TARGET benchmark::benchmark_main)
    _mercer_provide(INTERFACE_LINK_LIBRARIES benchmark::benchmark_main)
  endif()
endmacro()

macro(_mercer_find_libcsv)
  set(package libcsv-dev)
  find_path(MERCER_libcsv_INCLUDE_DIR csv.h)
  find_library(MERCER_libcsv_LIBRARY csv)
  if(MERCER_libcsv_INCLUDE_DIR AND MERCER_libcsv_LIBRARY)
    _mercer_provide(INTERFACE_LINK_LIBRARIES "${MERCER_libcsv_LIBRARY}")
    target_include_directories(${target} INTERFACE "${MERCER_libcsv_INCLUDE_DIR}")
  elseif(may_fetch)
    _mercer_download(https://github.com/rgamble/libcsv/archive/master.tar.gz)
    enable_language(C)
    add_library(mercer_libcsv SHARED "${downloaded}/libcsv.c")  # shared, because it is LGPL
    target_include_directories(mercer_libcsv SYSTEM PUBLIC "${downloaded}")
    _mercer_provide(INTERFACE_LINK_LIBRARIES mercer_libcsv)
  endif()
endmacro()
