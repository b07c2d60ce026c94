// What a library's handle costs.
#include "devstate/costs.h"

#include <algorithm>

#include "../free_memory.h"
#include "library.h"

// A program pays for a library's first handle and first work, in time and in device memory, on top
// of its context. The variable is unset so that --fast does not change the answer.
PROBE_TABLE(libraries, Costs, Linked(), Gpus(1), Full(), Alone(),
            NoEnv("CUDA_DEVICE_MAX_CONNECTIONS"),
            Symptom("a model that used to fit runs out of memory")) {
  const auto operand = NewOperand();
  const std::size_t before = FreeMemory();
  Handle handle = nullptr;

  TimeOnce("the first handle", [&] { return row.create(&handle); });
  TimeOnce("its first work", [&] { return row.work(handle, nullptr, operand); });

  REQUIRE(WorkRan(operand) || row.run_output != nullptr);
  CountBytes("a handle that has worked", before - std::min(before, FreeMemory()));
}
