// Set-up for green contexts, which came with CUDA 12.4.
#pragma once

#include <vector>

#include "devstate/driver.h"

#if CUDA_VERSION >= 12040

// A group size that every architecture accepts.
constexpr unsigned kGroupSms = 8;

inline CUdevResource AllSms(int ordinal = 0) {
  CUdevResource all{};
  REQUIRE_OK(cuDeviceGetDevResource(Device(ordinal), &all, CU_DEV_RESOURCE_TYPE_SM));
  return all;
}

// Disjoint groups of a device's SMs, from one split.
inline std::vector<CUdevResource> SmGroups(unsigned wanted, int ordinal = 0) {
  const CUdevResource all = AllSms(ordinal);
  std::vector<CUdevResource> groups(wanted);
  CUdevResource rest{};
  unsigned made = wanted;
  if (all.sm.smCount >= wanted * kGroupSms) {
    REQUIRE_OK(cuDevSmResourceSplitByCount(groups.data(), &made, &all, &rest, 0, kGroupSms));
    if (made == wanted) {
      return groups;
    }
  }
  NotRun("needs a device with more SMs to split");
}

inline CUdevResourceDesc DescriptorOf(CUdevResource sms) {
  CUdevResourceDesc descriptor = nullptr;
  REQUIRE_OK(cuDevResourceGenerateDesc(&descriptor, &sms, 1));
  return descriptor;
}

// A green context on device 0. It is not made current.
inline Owned<CUgreenCtx> NewGreenContext(const CUdevResource& sms = SmGroups(1)[0]) {
  CUgreenCtx green = nullptr;
  REQUIRE_OK(cuGreenCtxCreate(&green, DescriptorOf(sms), Device(), CU_GREEN_CTX_DEFAULT_STREAM));
  return {green, [](CUgreenCtx handle) { cuGreenCtxDestroy(handle); }};
}

// Makes a green context current, and returns the CUcontext that stands for it.
inline CUcontext UseGreen(CUgreenCtx green) {
  CUcontext context = nullptr;
  REQUIRE_OK(cuCtxFromGreenCtx(&context, green));
  REQUIRE_OK(cuCtxSetCurrent(context));
  return context;
}

#endif
