# Builds case files into probe executables, each with its catalogue beside it.

# devstate_add_probes(<name> SOURCES <file>... [API <api>] [LIBRARIES <library>...]
#                     [VARIANT <variant>] [MISSING <what> [ROW <row>]] [OUTPUT_DIRECTORY <folder>])
#
# API says which CUDA libraries the executable links: runtime (cudart and libcuda, the default),
# driver (libcuda), no_driver (cudart) or none. With MISSING nothing is compiled, and the cases are
# listed as not run for want of <what>, with ROW as that one row of each table. LIBRARIES are targets
# or files, as for target_link_libraries, and the executable finds the shared ones where they were
# at build time.
#
# With VARIANT the sources are those of other probes, whose cases are repeated in this executable:
# static (it links libcudart_static.a), per_thread (it is compiled for the per-thread default
# stream) or two_runtimes (a second copy of cudart starts device 0 before the case does).
function(devstate_add_probes name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "API;VARIANT;MISSING;ROW;OUTPUT_DIRECTORY" "SOURCES;LIBRARIES")
  if(NOT arg_API)
    set(arg_API runtime)
  endif()
  if(NOT arg_OUTPUT_DIRECTORY)
    set(arg_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/probes")
  endif()
  set(cudart "${DEVSTATE_CUDART}")
  if(arg_VARIANT STREQUAL "static")
    set(cudart "${DEVSTATE_CUDART_DIR}/libcudart_static.a" rt)
    # A package holds no static cudart. Nor does the wheel of 11.8, so that release has no records.
    if(DEVSTATE_STORED_ROOT OR CUDAToolkit_VERSION_MAJOR LESS 12
       OR NOT EXISTS "${DEVSTATE_CUDART_DIR}/libcudart_static.a")
      set(arg_MISSING "a checkout, and libcudart_static.a of CUDA 12 or later")
    endif()
  elseif(arg_VARIANT AND NOT arg_VARIANT MATCHES "^(per_thread|two_runtimes)$")
    message(FATAL_ERROR "VARIANT is static, per_thread or two_runtimes, not ${arg_VARIANT}")
  endif()
  set(case_files "")
  set(kernel_files "")
  foreach(source IN LISTS arg_SOURCES)
    get_filename_component(source "${source}" ABSOLUTE)
    if(source MATCHES "\\.cu$")
      list(APPEND kernel_files "${source}")
    else()
      list(APPEND case_files "${source}")
    endif()
  endforeach()

  set(catalogue "${arg_OUTPUT_DIRECTORY}/${name}.cases.json")
  set(script "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/write_catalogue.py")
  set(files "${name}.cases.json")
  find_file(cuda_header cuda.h PATHS ${CUDAToolkit_INCLUDE_DIRS} NO_DEFAULT_PATH NO_CACHE REQUIRED)
  if(arg_MISSING)
    set(origin --missing "${arg_MISSING}" "--row=${arg_ROW}")
    set(executable "")
  else()
    set(executable probes-${name})
    set(origin --executable "$<TARGET_FILE:${executable}>" --stub "${DEVSTATE_STUB_DIR}")
    foreach(word IN LISTS CMAKE_CROSSCOMPILING_EMULATOR)
      list(APPEND origin "--emulator=${word}")
    endforeach()
    _devstate_add_executable()
    list(APPEND files "$<TARGET_FILE_NAME:${executable}>")
  endif()
  add_custom_command(
    OUTPUT "${catalogue}"
    COMMAND Python3::Interpreter "${script}" --out "${catalogue}" --root "${PROJECT_SOURCE_DIR}"
            --api ${arg_API} --toolkit ${CUDAToolkit_VERSION_MAJOR}.${CUDAToolkit_VERSION_MINOR}
            "--variant=${arg_VARIANT}" --cuda-header "${cuda_header}" ${origin}
            ${DEVSTATE_STORED_ROOT} ${case_files}
    DEPENDS ${executable} ${case_files} "${script}"
    COMMENT "Listing the cases of ${name}"
    VERBATIM)
  add_custom_target(cases-${name} ALL DEPENDS "${catalogue}")
  set_property(GLOBAL APPEND PROPERTY DEVSTATE_CATALOGUES "${catalogue}")
  _devstate_add_to_inventory("${arg_OUTPUT_DIRECTORY}" ${files})
endfunction()

# A folder of probes lists its files, so that the runner notices a lost one.
function(_devstate_add_to_inventory folder)
  get_filename_component(folder "${folder}" ABSOLUTE BASE_DIR "${CMAKE_CURRENT_BINARY_DIR}")
  string(MD5 key "${folder}")
  set(holder devstate-inventory-${key})
  if(NOT TARGET ${holder})
    add_library(${holder} INTERFACE)
    file(GENERATE OUTPUT "${folder}/devstate.inventory"
         CONTENT "$<JOIN:$<TARGET_GENEX_EVAL:${holder},$<TARGET_PROPERTY:${holder},FILES>>,\n>\n")
  endif()
  set_property(TARGET ${holder} APPEND PROPERTY FILES ${ARGN})
endfunction()

macro(_devstate_add_executable)
  add_executable(${executable} ${case_files})
  if(kernel_files)
    devstate_add_kernels(kernels-${name} ${kernel_files})
    target_link_libraries(${executable} PRIVATE kernels-${name})
  endif()
  target_link_libraries(${executable} PRIVATE devstate_harness devstate_kernels ${arg_LIBRARIES})
  if(arg_API MATCHES "runtime|no_driver")
    target_link_libraries(${executable} PRIVATE ${cudart})
  endif()
  if(arg_API MATCHES "^(runtime|driver)$")
    # As a flag, since CMake would put the folder of a file into the RUNPATH.
    target_link_libraries(${executable} PRIVATE "-Xlinker \"${DEVSTATE_STUB}\"")
  endif()
  devstate_link_as_a_user_would(${executable})
  if(arg_VARIANT STREQUAL "two_runtimes")
    target_sources(${executable} PRIVATE "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../src/two_runtimes.cpp")
  endif()
  if(arg_VARIANT STREQUAL "per_thread")
    target_compile_definitions(${executable} PRIVATE CUDA_API_PER_THREAD_DEFAULT_STREAM=1)
  elseif(DEVSTATE_PRECOMPILE)
    target_precompile_headers(${executable} REUSE_FROM devstate_harness)
  endif()
  set_target_properties(${executable} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY "${arg_OUTPUT_DIRECTORY}")
  if(NOT PROJECT_NAME STREQUAL "devstate")
    # Deferred, since a library may be defined further down.
    cmake_language(EVAL CODE "cmake_language(DEFER CALL _devstate_write_flags
                              [==[${arg_OUTPUT_DIRECTORY}/${name}.flags]==] [==[${arg_LIBRARIES}]==])")
  endif()
endmacro()

# For `repro`: a compiler's arguments for these libraries and for those that they link, one a line.
function(_devstate_write_flags file libraries)
  set(flags "")
  set(seen "")
  while(libraries)
    list(POP_FRONT libraries library)
    string(REGEX REPLACE "^\\$<LINK_ONLY:(.*)>$" "\\1" library "${library}")
    # A program links the runtime and the driver itself.
    if(library IN_LIST seen OR library MATCHES "^CUDA::(cudart|cuda_driver|toolkit)|^::@|^\\$<")
      continue()
    endif()
    list(APPEND seen "${library}")
    if(TARGET "${library}")
      string(APPEND flags "-I$<JOIN:$<TARGET_PROPERTY:${library},INTERFACE_INCLUDE_DIRECTORIES>,\n-I>\n"
                          "-D$<JOIN:$<TARGET_PROPERTY:${library},INTERFACE_COMPILE_DEFINITIONS>,\n-D>\n")
      get_target_property(type ${library} TYPE)
      if(type STREQUAL "OBJECT_LIBRARY")
        string(APPEND flags "$<JOIN:$<TARGET_OBJECTS:${library}>,\n>\n")
      elseif(NOT type STREQUAL "INTERFACE_LIBRARY")
        string(APPEND flags "$<TARGET_LINKER_FILE:${library}>\n")
      endif()
      get_property(linked TARGET ${library} PROPERTY INTERFACE_LINK_LIBRARIES)
      list(APPEND libraries ${linked})
    elseif(library MATCHES "^[-/]")
      string(APPEND flags "${library}\n")
    else()
      string(APPEND flags "-l${library}\n")
    endif()
  endwhile()
  file(GENERATE OUTPUT "${file}" CONTENT "${flags}")
endfunction()

# Builds an area from its folder. Files in driver/ and no_driver/ go into executables of their own
# with that API, and the area's .cu files into all of them.
function(devstate_add_area folder)
  get_filename_component(area "${folder}" NAME)
  file(GLOB kernels CONFIGURE_DEPENDS "${folder}/*.cu")
  if(kernels)
    devstate_add_kernels(kernels-${area} ${kernels})
  endif()
  foreach(api runtime driver no_driver)
    if(api STREQUAL "runtime")
      set(name ${area})
      file(GLOB sources CONFIGURE_DEPENDS "${folder}/*.cpp")
    else()
      set(name ${area}-${api})
      file(GLOB sources CONFIGURE_DEPENDS "${folder}/${api}/*.cpp")
    endif()
    if(sources)
      devstate_add_probes(${name} SOURCES ${sources} API ${api} ${ARGN})
      if(kernels)
        target_link_libraries(probes-${name} PRIVATE kernels-${area})
      endif()
    endif()
  endforeach()
endfunction()

# Deletes the catalogues of executables that are no longer built, whose cases would still run.
function(devstate_remove_stale_catalogues folder)
  get_property(current GLOBAL PROPERTY DEVSTATE_CATALOGUES)
  # The inventory is written afresh later, if the folder is still in use.
  file(GLOB found "${folder}/*.cases.json" "${folder}/devstate.inventory")
  foreach(catalogue IN LISTS found)
    if(NOT catalogue IN_LIST current)
      file(REMOVE "${catalogue}")
    endif()
  endforeach()
endfunction()
