# Each NAME_test.cpp is a test for CTest. Those in mpi/ are programs of their own; the rest share mercer_tests.
file(GLOB_RECURSE files CONFIGURE_DEPENDS *_test.cpp)
mercer_keep_chosen(files)
set(mpi_files ${files})
list(FILTER mpi_files INCLUDE REGEX "/tests/mpi/[^/]*$")
list(REMOVE_ITEM files ${mpi_files})

add_custom_target(all_tests)

if(files)
  mercer_add_program(mercer_tests mercer_tests ${files} "${CMAKE_CURRENT_SOURCE_DIR}/support/main.cpp")
  add_dependencies(all_tests mercer_tests)
  # The solvers are optimised where they are precompiled. Optimising the tests too would cost more than it saves.
  target_compile_options(mercer_tests_objects PRIVATE ${mercer_unoptimised})
  set_target_properties(mercer_tests_objects PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 12)
  set_source_files_properties(support/main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endif()

set(tests "")
foreach(file IN LISTS files)
  cmake_path(GET file STEM name)
  if(NOT name IN_LIST tests)  # Catch knows a file only by its name, so namesakes run together
    list(APPEND tests ${name})
    add_test(NAME ${name} COMMAND mercer_tests --filenames-as-tags "[#${name}]~[.]")
    set_tests_properties(${name} PROPERTIES TIMEOUT 900 FAIL_REGULAR_EXPRESSION "No tests ran"
      ENVIRONMENT OMP_WAIT_POLICY=passive)  # tests share the cores, and a spinning thread would hold one
  endif()
endforeach()

# Open MPI, on this machine alone: as root, with more ranks than cores, and in a container.
set(mpi_environment OMP_NUM_THREADS=1 OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
  OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
  OMPI_MCA_hwloc_base_binding_policy=none OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_plm=isolated OMPI_MCA_pml=ob1
  OMPI_MCA_btl=self,vader OMPI_MCA_btl_vader_single_copy_mechanism=none OMPI_MCA_oob_tcp_if_include=lo
  ASAN_OPTIONS=detect_leaks=0)
foreach(file IN LISTS mpi_files)
  cmake_path(GET file STEM name)
  mercer_add_program(mpi_${name} mpi_${name} "${file}")
  target_compile_options(mpi_${name}_objects PRIVATE ${mercer_unoptimised})
  add_dependencies(all_tests mpi_${name})
  foreach(ranks RANGE 1 3)
    add_test(NAME mpi_${name}_on_${ranks}
      COMMAND "${MPIEXEC_EXECUTABLE}" ${MPIEXEC_NUMPROC_FLAG} ${ranks} $<TARGET_FILE:mpi_${name}>)
    set_tests_properties(mpi_${name}_on_${ranks} PROPERTIES
      LABELS mpi TIMEOUT 300 PROCESSORS ${ranks} ENVIRONMENT "${mpi_environment}")
  endforeach()
endforeach()

# See fuzz/run, which sets the compiler and its flags.
if(MERCER_FUZZ)
  file(GLOB fuzzers CONFIGURE_DEPENDS fuzz/*_fuzzer.cpp)
  mercer_keep_chosen(fuzzers)
  foreach(file IN LISTS fuzzers)
    cmake_path(GET file STEM name)
    mercer_add_program(${name} ${name} "${file}")
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  endforeach()
endif()
