// Makes memory of each kind. Its use is to ask which allocation lies at its address.
#pragma once

#include <sys/mman.h>

#include <cstddef>

#include "devstate/driver_memory.h"
#include "use.h"

namespace devstate {

inline Use LookUp(CUdeviceptr address) {
  return [address] {
    Answer answer{};
    answer.result =
        cuPointerGetAttribute(&answer.allocation, CU_POINTER_ATTRIBUTE_BUFFER_ID, address);
    return answer;
  };
}

inline Use MakeDeviceMemory() { return LookUp(NewDriverMemory().Release()); }

inline Use MakePitchedMemory() {
  CUdeviceptr memory = 0;
  std::size_t pitch = 0;
  REQUIRE_OK(cuMemAllocPitch(&memory, &pitch, 64, 64, sizeof(int)));
  return LookUp(memory);
}

inline Use MakePinnedMemory() {
  void* memory = nullptr;
  REQUIRE_OK(cuMemAllocHost(&memory, kSmall));
  return LookUp(reinterpret_cast<CUdeviceptr>(memory));
}

inline Use MakeRegisteredMemory() {
  // Pages of its own, since registering may keep a whole page out of a forked child.
  void* memory = mmap(nullptr, kSmall, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(memory != MAP_FAILED);
  REQUIRE_OK(cuMemHostRegister(memory, kSmall, CU_MEMHOSTREGISTER_DEVICEMAP));
  CUdeviceptr address = 0;
  REQUIRE_OK(cuMemHostGetDevicePointer(&address, memory, 0));
  return LookUp(address);
}

inline Use MakeManagedMemory() {
  CUdeviceptr memory = 0;
  REQUIRE_OK(cuMemAllocManaged(&memory, kSmall, CU_MEM_ATTACH_GLOBAL));
  return LookUp(memory);
}

inline Use MakeStreamOrderedMemory() {
  CUdeviceptr memory = 0;
  REQUIRE_OK(cuMemAllocAsync(&memory, kSmall, nullptr));
  REQUIRE_OK(cuStreamSynchronize(nullptr));
  return LookUp(memory);
}

inline Use MakeVmmMemory() {
  const auto [physical, bytes, location] = CreatePhysicalMemory();
  CUdeviceptr address = 0;
  REQUIRE_OK(cuMemAddressReserve(&address, bytes, 0, 0, 0));
  REQUIRE_OK(cuMemMap(address, bytes, 0, physical, 0));
  const CUmemAccessDesc access{location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  REQUIRE_OK(cuMemSetAccess(address, bytes, &access, 1));
  return LookUp(address);
}

}  // namespace devstate
