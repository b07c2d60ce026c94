# find_package(devstate) gives a project devstate_add_probes, which Probes.cmake describes.
# The harness is compiled in that project, so it always matches its compiler and CUDA headers.

cmake_policy(VERSION 3.22)
include("${CMAKE_CURRENT_LIST_DIR}/Dependencies.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/Toolkit.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/Libraries.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/Probes.cmake")

if(NOT TARGET devstate_harness)
  add_subdirectory("${CMAKE_CURRENT_LIST_DIR}/.." "${PROJECT_BINARY_DIR}/devstate-harness"
                   EXCLUDE_FROM_ALL)
  cmake_language(DEFER DIRECTORY "${PROJECT_SOURCE_DIR}"
                 CALL devstate_remove_stale_catalogues "${PROJECT_BINARY_DIR}/probes")
endif()
