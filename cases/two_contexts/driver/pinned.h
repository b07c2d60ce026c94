// A value that the host and the kernels of every context share.
#pragma once

#include "devstate/driver.h"

// A zero in pinned memory of the current context.
inline Owned<int*> NewPinnedInt() {
  void* memory = nullptr;
  REQUIRE_OK(cuMemAllocHost(&memory, sizeof(int)));
  int* value = static_cast<int*>(memory);
  *value = 0;
  return {value, [](int* handle) { cuMemFreeHost(handle); }};
}

// For WaitFor: the driver copies the bytes of an argument, and a bare nullptr has none defined.
constexpr int* kNoResult = nullptr;

// Keeps the default stream of the current context busy until the flag is set.
inline void HoldUntil(const Owned<int*>& flag) {
  REQUIRE_OK(
      DriverLaunch(FunctionOf(LoadModule(), "WaitFor"), nullptr, flag.get(), 5000, kNoResult));
}

// An event of the current context that completes only once the flag is set.
inline Owned<CUevent> NewEventPendingUntil(const Owned<int*>& flag) {
  auto event = NewDriverEvent();
  HoldUntil(flag);
  REQUIRE_OK(cuEventRecord(event, nullptr));
  return event;
}
