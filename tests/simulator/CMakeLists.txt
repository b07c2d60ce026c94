# The simulated node: libcuda (the model and the driver API), libcudart, libnvidia-ml and
# slivers of libcublas and libcupti.

# Gives each function that `library` exports a weak definition which leaves the model.
function(simulator_write_stubs library file)
  execute_process(COMMAND "${CMAKE_NM}" -D --defined-only "${library}" OUTPUT_VARIABLE symbols
                  COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL " T _*cu[A-Za-z0-9_]+" names "${symbols}")
  list(TRANSFORM names REPLACE " T (.+)"
       "extern \"C\" [[gnu::weak]] void \\1() { simulator::Outside(\"\\1\")<end> }\n")
  list(JOIN names "" stubs)
  string(REPLACE "<end>" ";" stubs "${stubs}")
  file(CONFIGURE OUTPUT "${file}" CONTENT "#include \"model/outside.h\"\n${stubs}")
endfunction()

function(simulator_library target soname)
  add_library(${target} SHARED ${ARGN})
  # Unloading would pull the code from under the model's thread and exit handlers.
  target_link_options(${target} PRIVATE "LINKER:-z,nodelete")
  set_target_properties(${target} PROPERTIES
    PREFIX "" OUTPUT_NAME ${soname} SUFFIX ""
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/simulator")
endfunction()

devstate_enumerators(CUresult cuda.h "CUDA_SUCCESS|CUDA_ERROR_[A-Z_0-9]+")
devstate_enumerators(cudaError driver_types.h "cudaSuccess|cudaError[A-Za-z0-9]+")
simulator_write_stubs("${DEVSTATE_STUB}" driver_stubs.cpp)
simulator_write_stubs("${DEVSTATE_CUDART}" runtime_stubs.cpp)

include_directories(. "${CMAKE_CURRENT_BINARY_DIR}" "${DEVSTATE_INCLUDE_DIR}")
include_directories(SYSTEM ${CUDAToolkit_INCLUDE_DIRS})
add_compile_definitions(CUDA_ENABLE_DEPRECATED)
add_compile_options(-Wno-deprecated-declarations)

file(GLOB driver_sources CONFIGURE_DEPENDS model/*.cpp driver/*.cpp)
add_library(simulator_driver OBJECT ${driver_sources} "${CMAKE_CURRENT_BINARY_DIR}/driver_stubs.cpp")
target_link_libraries(simulator_driver PUBLIC Threads::Threads)
simulator_library(simulator_cuda libcuda.so.1)
target_link_libraries(simulator_cuda PRIVATE simulator_driver)

# The real library's soname is also the version node of all its symbols.
set(cudart libcudart.so.${CUDAToolkit_VERSION_MAJOR})
if(CUDAToolkit_VERSION_MAJOR EQUAL 11)
  set(cudart libcudart.so.11.0)
endif()
file(CONFIGURE OUTPUT cudart.map CONTENT "${cudart} { global: cuda*; __cuda*; local: *; };\n")
file(GLOB runtime_sources CONFIGURE_DEPENDS runtime/*.cpp)
simulator_library(simulator_cudart ${cudart} ${runtime_sources}
                  "${CMAKE_CURRENT_BINARY_DIR}/runtime_stubs.cpp")
# It loads libcuda by hand, and only then can its calls into the model be bound.
target_link_libraries(simulator_cudart PRIVATE ${CMAKE_DL_LIBS})
target_link_options(simulator_cudart PRIVATE "LINKER:-z,lazy"
                    "LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/cudart.map")

simulator_library(simulator_nvml libnvidia-ml.so.1 nvml.cpp model/kinds.cpp model/node.cpp
                  model/users.cpp)
set_target_properties(simulator_nvml PROPERTIES CXX_VISIBILITY_PRESET hidden)

add_executable(lay-out-nodes lay_out_nodes.cpp model/kinds.cpp)
add_custom_command(OUTPUT nodes.stamp DEPENDS lay-out-nodes simulator_cuda
  COMMAND lay-out-nodes "$<TARGET_FILE:simulator_cuda>" "${PROJECT_BINARY_DIR}/simulator/nodes"
  COMMAND "${CMAKE_COMMAND}" -E touch nodes.stamp)

add_custom_target(simulator ALL DEPENDS simulator_cuda simulator_cudart simulator_nvml nodes.stamp)

if(DEVSTATE_cublas_LIBRARY)
  set(cublas libcublas.so.${CUDAToolkit_VERSION_MAJOR})
  file(CONFIGURE OUTPUT cublas.map CONTENT "${cublas} { global: cu*; local: *; };\n")
  simulator_write_stubs("${DEVSTATE_cublas_LIBRARY}" cublas_stubs.cpp)
  simulator_library(simulator_cublas ${cublas} cublas.cpp
                    "${CMAKE_CURRENT_BINARY_DIR}/cublas_stubs.cpp")
  target_link_libraries(simulator_cublas PRIVATE simulator_cuda simulator_cudart)
  target_link_options(simulator_cublas PRIVATE
                      "LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/cublas.map")
  add_dependencies(simulator simulator_cublas)
endif()

if(TARGET watcher)
  simulator_library(simulator_cupti libcupti.so.${CUDAToolkit_VERSION_MAJOR} cupti.cpp)
  target_include_directories(simulator_cupti SYSTEM PRIVATE "${DEVSTATE_CUPTI_INCLUDE}")
  target_compile_definitions(simulator_cupti PRIVATE "DEVSTATE_CUDART_SONAME=\"${cudart}\"")
  target_link_libraries(simulator_cupti PRIVATE ${CMAKE_DL_LIBS})
  # Apart from the others, so that the cases that link CUPTI still get the real one.
  set_target_properties(simulator_cupti PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/simulator/cupti")
endif()
