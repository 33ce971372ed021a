# Installs the headers, the CMake package and the pkg-config file. The result can be moved.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir "${CMAKE_INSTALL_DATADIR}/cmake/mercer")
configure_package_config_file(cmake/mercer-config.cmake.in package/mercer-config.cmake
  INSTALL_DESTINATION "${package_dir}" PATH_VARS CMAKE_INSTALL_INCLUDEDIR
  NO_SET_AND_CHECK_MACRO NO_CHECK_REQUIRED_COMPONENTS_MACRO)
write_basic_package_version_file(package/mercer-config-version.cmake COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)

file(RELATIVE_PATH pc_to_include "${CMAKE_INSTALL_FULL_DATADIR}/pkgconfig" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(cmake/mercer.pc.in package/mercer.pc @ONLY)

install(DIRECTORY include/mercer TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
install(FILES "${PROJECT_BINARY_DIR}/package/mercer.pc" DESTINATION "${CMAKE_INSTALL_DATADIR}/pkgconfig")
install(FILES
  "${PROJECT_BINARY_DIR}/package/mercer-config.cmake" "${PROJECT_BINARY_DIR}/package/mercer-config-version.cmake"
  cmake/dependencies.cmake cmake/includes.cmake cmake/precompiled.cmake cmake/targets.cmake
  DESTINATION "${package_dir}")
if(TARGET example_fit)
  install(PROGRAMS $<TARGET_FILE:example_fit> TYPE BIN RENAME mercer-fit${CMAKE_EXECUTABLE_SUFFIX})
endif()
