# Finds the optional libraries that cases load, such as cuBLAS and NCCL.

# devstate_find_library(<name> <header>)
#
# Makes the target devstate::<name> if lib<name>.so and <header> are found together in the toolkit,
# in CMAKE_PREFIX_PATH or in NVIDIA's wheels of the Python environment, in that order. The system's
# folders are left out, since they may hold another toolkit's libraries.
function(devstate_find_library name header)
  _devstate_look_in("${DEVSTATE_CUDART_DIR}" "${CUDAToolkit_INCLUDE_DIRS}")
  if(NOT DEVSTATE_TOOLKIT AND NOT EXISTS "${DEVSTATE_${name}_LIBRARY}")
    _devstate_library_prefixes(prefixes)
    foreach(prefix IN LISTS prefixes)
      set(folders lib lib64 "lib/${CMAKE_LIBRARY_ARCHITECTURE}")
      list(TRANSFORM folders PREPEND "${prefix}/")
      _devstate_look_in("${folders}" "${prefix}/include")
    endforeach()
  endif()
  set(library "${DEVSTATE_${name}_LIBRARY}")
  if(TARGET devstate::${name} OR NOT EXISTS "${library}")
    return()
  endif()

  add_library(devstate::${name} SHARED IMPORTED GLOBAL)
  set_target_properties(devstate::${name} PROPERTIES
    IMPORTED_LOCATION "${library}" INTERFACE_INCLUDE_DIRECTORIES "${DEVSTATE_${name}_INCLUDE}")
  # NVRTC opens this by name, which a RUNPATH does not help with. A package has no RUNPATH.
  if(name STREQUAL "nvrtc" AND NOT SKBUILD)
    get_filename_component(folder "${library}" DIRECTORY)
    file(GLOB builtins "${folder}/libnvrtc-builtins.so.${CUDAToolkit_VERSION_MAJOR}.*")
    target_link_libraries(devstate::nvrtc INTERFACE ${builtins})
  endif()
endfunction()

# Keeps the first find in the cache, for as long as its files exist.
function(_devstate_look_in library_folders header_folders)
  if(EXISTS "${DEVSTATE_${name}_LIBRARY}" AND EXISTS "${DEVSTATE_${name}_INCLUDE}/${header}")
    return()
  endif()
  unset(DEVSTATE_${name}_LIBRARY CACHE)
  # These are numbered as CUDA is. The others have numbers of their own, which say nothing of it.
  set(number "[0-9]")
  if(name MATCHES "^(cublas|cublasLt|npp.*|nvJitLink|nvrtc)$")
    set(number ${CUDAToolkit_VERSION_MAJOR})
  endif()
  # NVIDIA's wheels carry only the versioned name.
  list(TRANSFORM library_folders APPEND "/lib${name}.so.${number}*")
  file(GLOB libraries ${library_folders})
  set(headers NOTFOUND)
  find_path(headers ${header} PATHS ${header_folders} NO_DEFAULT_PATH NO_CACHE)
  if(libraries AND headers)
    list(GET libraries 0 library)
    set(DEVSTATE_${name}_LIBRARY "${library}" CACHE FILEPATH "The optional library ${name}" FORCE)
    set(DEVSTATE_${name}_INCLUDE "${headers}" CACHE PATH "The folder of ${header}" FORCE)
  endif()
endfunction()

# The folders of CMAKE_PREFIX_PATH and of the wheels, but for those of another major version of CUDA.
function(_devstate_library_prefixes result)
  cmake_path(CONVERT "$ENV{CMAKE_PREFIX_PATH}" TO_CMAKE_PATH_LIST from_environment)
  set(prefixes ${CMAKE_PREFIX_PATH} ${from_environment})
  execute_process(COMMAND "${Python3_EXECUTABLE}" -c "import sys; print(*sys.path, sep=';', end='')"
                  OUTPUT_VARIABLE python_path COMMAND_ERROR_IS_FATAL ANY)
  # That of the user's Python, where devstate has moved on to a private one.
  cmake_path(CONVERT "$ENV{DEVSTATE_PYTHON_PATH}" TO_CMAKE_PATH_LIST users_path)
  foreach(packages ${users_path} ${python_path})
    file(GLOB wheels "${packages}/nvidia/*")
    list(APPEND prefixes ${wheels})
  endforeach()

  set(fitting "")
  foreach(prefix IN LISTS prefixes)
    get_filename_component(prefix "${prefix}" ABSOLUTE)
    get_filename_component(folder "${prefix}" NAME)
    # The version shows in a cudart, in a wheel's name such as nvidia-nccl-cu12, or in nvidia/cu13.
    file(GLOB majors "${prefix}/lib*/libcudart.so.*" "${prefix}/../../nvidia_${folder}_cu*.dist-info")
    list(TRANSFORM majors REPLACE ".*(/libcudart\\.so\\.|_cu)([0-9]+)[^/]*$" "cu\\2")
    list(APPEND majors "${folder}")
    list(FILTER majors INCLUDE REGEX "^cu[0-9]+$")
    list(REMOVE_ITEM majors "cu${CUDAToolkit_VERSION_MAJOR}")
    if(NOT majors)
      list(APPEND fitting "${prefix}")
    endif()
  endforeach()
  set(${result} "${fitting}" PARENT_SCOPE)
endfunction()
