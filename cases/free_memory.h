// How much of the device is free. Any process moves this, so a case that asks has to be Alone().
#pragma once

#include <cstddef>

#include "devstate/driver.h"

inline std::size_t FreeMemory() {
  std::size_t free = 0;
  std::size_t total = 0;
  REQUIRE_OK(cuMemGetInfo(&free, &total));
  return free;
}
