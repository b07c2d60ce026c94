# CUPTI lies with the toolkit's other libraries, or apart under extras/.
find_library(DEVSTATE_CUPTI_LIBRARY cupti HINTS "${DEVSTATE_CUDART_DIR}"
             "${CUDAToolkit_BIN_DIR}/../extras/CUPTI/lib64" ${DEVSTATE_TOOLKIT_ONLY})

if(DEVSTATE_CUPTI_LIBRARY AND DEVSTATE_CUPTI_INCLUDE)
  include_directories(SYSTEM "${DEVSTATE_CUPTI_INCLUDE}")
  devstate_add_probes(profiler SOURCES flushing.cpp LIBRARIES "${DEVSTATE_CUPTI_LIBRARY}")
else()
  devstate_add_probes(profiler SOURCES flushing.cpp MISSING "CUPTI at build time")
endif()
