// What the two compilers' rows share.
#pragma once

#include <string>
#include <vector>

#include "../compiler/loading.h"
#include "library.h"

namespace devstate {

// What the compilers of this CUDA version can make code for.
constexpr unsigned kOldestTarget = CUDA_VERSION >= 13000 ? 75 : 70;
constexpr unsigned kNewestTarget = CUDA_VERSION >= 12090 ? 121 : CUDA_VERSION >= 12080 ? 120 : 90;

// Device 0's, as "sm_90". If this process has not started the driver, a child asks.
inline std::string TargetName() {
  int count = 0;
  static const unsigned kArchitecture =
      cuDeviceGetCount(&count) == CUDA_SUCCESS ? Architecture() : InForkedChild(Architecture);
  if (kArchitecture > kNewestTarget || kArchitecture < kOldestTarget) {
    NotRun("needs compilers that know this GPU");
  }
  return "sm_" + std::to_string(kArchitecture);
}

// Runs the kernel Clear, which zeroes a word.
inline void RunCubin(const std::vector<char>& cubin, int* operand) {
  REQUIRE_OK(DriverLaunch(FunctionOf(LoadModule(cubin.data()), "Clear"), nullptr, operand));
}

}  // namespace devstate
