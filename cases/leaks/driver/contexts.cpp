// What contexts leave behind.
#include "../../one_queue.h"
#include "../growth.h"

namespace {

// Leaves a module, a stream and memory for the context's end to free.
void UseContext() {
  CUfunction store = FunctionOf(LoadModule(), "Store");
  const CUdeviceptr memory = NewDriverMemory(kCycleBytes).Release();
  REQUIRE_OK(DriverLaunch(store, NewDriverStream().Release(), memory, 1));
  REQUIRE_OK(cuCtxSynchronize());
}

}  // namespace

// Does a process grow when it destroys its context and creates another, as a video pipeline does
// for each clip?
PROBE(leaks, OverUserContexts, Gpus(1), OwnMemory(), OneQueue(), Alone(),
      Symptom("A long-lived process runs out of memory or descriptors")) {
  CUcontext context = NewContext().Release();

  ObserveGrowth(2, [&] {
    REQUIRE_OK(cuCtxDestroy(context));
    REQUIRE_OK(CtxCreate(&context, 0, Device()));
    UseContext();
  });
}

// Does a process grow when the last reference to the primary context is released and taken again,
// as by a plug-in that is unloaded and loaded?
PROBE(leaks, OverPrimaryReleases, Gpus(1), OwnMemory(), OneQueue(), Alone(),
      Symptom("A long-lived process runs out of memory or descriptors")) {
  UsePrimary();

  ObserveGrowth(2, [] {
    REQUIRE_OK(cuDevicePrimaryCtxRelease(Device()));
    UsePrimary();
    UseContext();
  });
}
