# Downloads Eigen 5 and installs its headers: cmake -D prefix=FOLDER -P install_eigen5.cmake
include("${CMAKE_CURRENT_LIST_DIR}/dependencies.cmake")
get_property(url GLOBAL PROPERTY mercer_eigen_url)

set(work "${prefix}-source")
message(STATUS "Downloading ${url}")
file(DOWNLOAD ${url} "${work}/eigen.tar.gz" TLS_VERIFY ON INACTIVITY_TIMEOUT 20 STATUS status)
if(NOT status MATCHES "^0;")
  message(FATAL_ERROR "Cannot download Eigen 5: ${status}")
endif()
file(ARCHIVE_EXTRACT INPUT "${work}/eigen.tar.gz" DESTINATION "${work}")
file(GLOB source "${work}/eigen-*")
execute_process(COMMAND_ERROR_IS_FATAL ANY OUTPUT_QUIET COMMAND "${CMAKE_COMMAND}" -S "${source}" -B "${work}/build"
  "-DCMAKE_INSTALL_PREFIX=${prefix}" -DBUILD_TESTING=OFF -DEIGEN_BUILD_BLAS=OFF -DEIGEN_BUILD_LAPACK=OFF
  -DEIGEN_BUILD_DOC=OFF -DEIGEN_BUILD_DEMOS=OFF)
execute_process(COMMAND_ERROR_IS_FATAL ANY OUTPUT_QUIET COMMAND "${CMAKE_COMMAND}" --install "${work}/build")
file(REMOVE_RECURSE "${work}")
