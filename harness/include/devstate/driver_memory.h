// Host and physical memory through the driver API.
#pragma once

#include <algorithm>
#include <cstddef>

#include "devstate/driver.h"

namespace devstate {

// Zeroed host memory that kernels can reach.
inline Owned<int*> NewPinnedInts(std::size_t count = 1) {
  void* memory = nullptr;
  REQUIRE_OK(cuMemAllocHost(&memory, count * sizeof(int)));
  int* values = static_cast<int*>(memory);
  std::fill_n(values, count, 0);
  return {values, [](int* handle) { cuMemFreeHost(handle); }};
}

struct PhysicalMemory {
  CUmemGenericAllocationHandle handle;
  std::size_t bytes;
  CUmemLocation location;
};

// The least that cuMemCreate gives on the first device, neither mapped nor ever released.
inline PhysicalMemory CreatePhysicalMemory() {
  CUmemAllocationProp kind{};
  kind.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  kind.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  kind.location.id = 0;
  std::size_t bytes = 0;
  REQUIRE_OK(cuMemGetAllocationGranularity(&bytes, &kind, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
  CUmemGenericAllocationHandle handle = 0;
  REQUIRE_OK(cuMemCreate(&handle, bytes, &kind, 0));
  return {handle, bytes, kind.location};
}

}  // namespace devstate
