cmake_minimum_required(VERSION 3.22)
project(devstate LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# One setting for every target lets them share a precompiled header.
add_compile_options(-fPIC)
set(DEVSTATE_PRECOMPILE ON)

if(SKBUILD)
  # A package is small, and its reports name sources by their place in the project.
  add_compile_options(-ffunction-sections -fdata-sections "-ffile-prefix-map=${PROJECT_SOURCE_DIR}/=")
  add_link_options(LINKER:--gc-sections)
  set(DEVSTATE_STORED_ROOT --stored-root ..)
endif()

include(harness/cmake/Dependencies.cmake)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
include(harness/cmake/Toolkit.cmake)
include(harness/cmake/Libraries.cmake)
include(harness/cmake/Probes.cmake)

add_subdirectory(harness)
add_subdirectory(cases)
if(SKBUILD)
  include(packaging/Package.cmake)
  return()
endif()

if(NOT DEVSTATE_TOOLKIT)
  add_subdirectory(tests/simulator)
endif()

option(DEVSTATE_TESTS "Build what only the project's own tests need" ON)
if(DEVSTATE_TESTS AND NOT DEVSTATE_TOOLKIT)
  add_subdirectory(tests/probes)
  add_subdirectory(tests/mutants)
  add_subdirectory(tests/watched)
  add_subdirectory(tests/simulator/layers)
endif()

# CTest asks the runner for its tests, as only the built catalogue knows them.
enable_testing()
file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/cases.cmake" @ONLY CONTENT [[
set(ENV{DEVSTATE_BUILD} "@PROJECT_BINARY_DIR@")
execute_process(COMMAND "@Python3_EXECUTABLE@" "@PROJECT_SOURCE_DIR@/devstate" ctest tests
                OUTPUT_VARIABLE tests COMMAND_ERROR_IS_FATAL ANY)
cmake_language(EVAL CODE "${tests}")
]])
set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES "${PROJECT_BINARY_DIR}/cases.cmake")
