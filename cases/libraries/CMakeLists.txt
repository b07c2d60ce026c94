devstate_find_library(cublas cublas_v2.h)
devstate_find_library(cublasLt cublasLt.h)
devstate_find_library(cusolver cusolverDn.h)
devstate_find_library(cusparse cusparse.h)
devstate_find_library(nppc nppcore.h)
devstate_find_library(npps npps.h)

# Builds SOURCES if all their LIBRARIES were found, and else lists their cases as not run.
function(add_library_probes name what)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "SOURCES;LIBRARIES")
  list(TRANSFORM arg_LIBRARIES PREPEND devstate::)
  foreach(library IN LISTS arg_LIBRARIES)
    if(NOT TARGET ${library})
      devstate_add_probes(${name} SOURCES ${arg_SOURCES} MISSING "${what} at build time")
      return()
    endif()
  endforeach()
  devstate_add_probes(${name} SOURCES ${arg_SOURCES} LIBRARIES ${arg_LIBRARIES})
endfunction()

add_library_probes(libraries-cublas "cuBLAS"
  SOURCES cublas_capture.cpp cublas_handles.cpp cublas_reset.cpp
  LIBRARIES cublas cublasLt)
add_library_probes(libraries-bundle "cuBLAS, cuSOLVER and cuSPARSE"
  SOURCES creation.cpp destructors.cpp reset.cpp streams.cpp
  LIBRARIES cublas cublasLt cusolver cusparse)
add_library_probes(libraries-npp "NPP" SOURCES npp.cpp LIBRARIES npps nppc)
