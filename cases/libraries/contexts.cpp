// What a library's handle does to the driver and to contexts.
#include "devstate/ranges.h"
#include "library.h"

// Creating a library's handle as the first call of a process starts the primary context, except for
// NVRTC and nvJitLink. So a handle that is created eagerly costs a context even when it is never
// used.
// Rests on: primary context is active = true; [nvrtc, nvJitLink] primary context is active = false
PROBE_TABLE(libraries, ContextAfterCreatingAHandle, Linked(), Gpus(1)) {
  Handle handle = nullptr;

  REQUIRE_OK(row.create(&handle));

  Observe("a context is current", CurrentContext() != nullptr);
  Observe("primary context is active", IsPrimaryActive(0));
}

// Loading a library does not start the driver, but creating its handle does, so a child that is
// forked afterwards cannot use CUDA. NVRTC starts it only when it compiles.
// Rests on: a fork after loading = CUDA_SUCCESS; a fork after create = CUDA_ERROR_NOT_INITIALIZED;
// [nvrtc] a fork after create = CUDA_SUCCESS; a fork after compiling = CUDA_ERROR_NOT_INITIALIZED
PROBE_TABLE(libraries, DriverAfterCreatingAHandle, Linked(), Gpus(1), Full(),
            Symptom("A forked worker cannot start CUDA")) {
  const auto start_in_a_child = [] { return InForkedChild([] { return cuInit(0); }); };
  Observe("a fork after loading", start_in_a_child());

  Handle handle = NewHandle(row);
  Observe("a fork after create", start_in_a_child());

  if (row.run_output != nullptr) {
    REQUIRE_OK(row.work(handle, nullptr, nullptr));
    Observe("a fork after compiling", start_in_a_child());
  }
  REQUIRE_OK(row.destroy(handle));
  Observe("a fork after destroy", start_in_a_child());
  Observe("primary context is left active", IsPrimaryActive(0));
}

// NCCL replaces a context that its caller made with the primary one, and leaves that current. The
// other libraries stay in the caller's context.
// Rests on: still current after create = true; [nccl] still current after create = false;
// still current after destroy = true; [nccl] still current after destroy = false;
// primary context is active = false; [nccl] primary context is active = true
PROBE_TABLE(libraries, HandleInAUserContext, Linked(), Gpus(1), Full(),
            Symptom("A library call changes the caller's context")) {
  const auto context = NewContext();
  const auto operand = NewOperand();
  Handle handle = nullptr;

  REQUIRE_OK(row.create(&handle));
  Observe("still current after create", CurrentContext() == context.get());
  REQUIRE_OK(row.work(handle, nullptr, operand));
  Observe("still current after work", CurrentContext() == context.get());
  REQUIRE_OK(row.destroy(handle));
  Observe("still current after destroy", CurrentContext() == context.get());
  Observe("primary context is active", IsPrimaryActive(0));
}

// A library that is used while GPU 1 is current should stay there, and leave no context on GPU 0.
PROBE_TABLE(libraries, HandleOnTheSecondDevice, Linked(), Gpus(2), Full(),
            Symptom("A worker on GPU 1 leaves a context on GPU 0")) {
  UseDevice(1);

  REQUIRE_OK(row.destroy(NewUsedHandle(row)));

  Observe("current device", CurrentDevice());
  Observe("device 0 has a context", IsPrimaryActive(0));
}
