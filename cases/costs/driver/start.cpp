// What the driver charges before a program has done any work.
#include <algorithm>
#include <cstddef>

#include "../../free_memory.h"
#include "devstate/costs.h"
#include "devstate/driver.h"
#include "devstate/ranges.h"

// Every program pays for cuInit first. It is timed while another process keeps the GPU initialised.
PROBE(costs, DriverStart, Gpus(1), Alone(), Symptom("every program starts seconds later")) {
  TimeOnce("cuInit", [] { return cuInit(0); });
}

// Every process that uses a GPU pays for a primary context there, even an empty one. The variable
// is unset so that the context has its usual size under --fast too.
PROBE(costs, MemoryOfEmptyContext, Gpus(1), Alone(), SecondContext(),
      NoEnv("CUDA_DEVICE_MAX_CONNECTIONS"),
      Symptom("a model that used to fit runs out of memory")) {
  // Only a context can ask how much is free.
  const auto onlooker = NewContext();
  const std::size_t before = FreeMemory();

  CUcontext primary = nullptr;
  REQUIRE_OK(cuDevicePrimaryCtxRetain(&primary, Device()));
  const std::size_t with_it = FreeMemory();
  REQUIRE_OK(cuDevicePrimaryCtxRelease(Device()));

  // A neighbour that takes or frees memory meanwhile can then only raise the figure.
  CountBytes("an empty context", std::max({before, with_it, FreeMemory()}) - with_it);
}
