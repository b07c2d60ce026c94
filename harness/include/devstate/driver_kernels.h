// Uses of the kernels of devstate/kernels.h through the driver API.
#pragma once

#include "devstate/driver.h"

namespace devstate {

// For WaitFor: the driver copies the bytes of an argument, and a bare nullptr has none defined.
constexpr int* kNoResult = nullptr;

// Keeps a stream of the current context busy until the flag is set or the time is up.
inline void HoldUntil(const int* flag, CUstream stream = nullptr, int milliseconds = 5000) {
  CUfunction wait = FunctionOf(LoadModule(), "WaitFor");
  REQUIRE_OK(DriverLaunch(wait, stream, flag, milliseconds, kNoResult));
}

#if CUDA_VERSION >= 12000
// Loads the kernels for every context, and never unloads them.
inline CUlibrary LoadKernelLibrary() {
  CUlibrary library = nullptr;
  REQUIRE_OK(cuLibraryLoadData(&library, devstate_image_kernels, nullptr, nullptr, 0, nullptr,
                               nullptr, 0));
  return library;
}

// A kernel handle that is tied to no context.
inline CUkernel LibraryKernel(const char* name) {
  CUlibrary library = LoadKernelLibrary();
  CUkernel kernel = nullptr;
  REQUIRE_OK(cuLibraryGetKernel(&kernel, library, name));
  return kernel;
}
#endif

}  // namespace devstate
