# A user's project. With MERCER_GIT_URL it fetches mercer; otherwise it finds the installed package.
cmake_minimum_required(VERSION 3.21)
project(consumer LANGUAGES CXX)

if(MERCER_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(mercer GIT_REPOSITORY ${MERCER_GIT_URL} GIT_TAG main)
  FetchContent_MakeAvailable(mercer)
else()
  find_package(mercer 0.1 REQUIRED COMPONENTS ${REQUIRED_COMPONENTS})
endif()

add_executable(interpolate interpolate.cpp)
target_link_libraries(interpolate PRIVATE mercer::mercer ${MORE_TARGETS})
