// What a library's handle waits for.
#include "../holding.h"
#include "library.h"

// Destroying a handle waits for the whole device, except for cuSPARSE, NVRTC and nvJitLink. So do
// creating a cuDNN handle and a cuRAND generator's first work. Each step is asked once the library
// has loaded its kernels.
// Rests on: destroy waits = true; [cusparse, nvrtc, nvJitLink] destroy waits = false;
// create waits = false; [cudnn] create waits = true; work waits = false; [curand] work waits = true
PROBE_TABLE(libraries, HandleWaitsForTheDevice, Linked(), Gpus(1), Full(), Alone(), UsualQueues(),
            UsualLaunches(), Symptom("A call waits for running work")) {
  const auto unrelated = NewStream(cudaStreamNonBlocking);
  const auto stream = NewStream(cudaStreamNonBlocking);
  const auto operand = NewOperand();
  NewUsedHandle(row, stream);

  Observe("create waits", Waits([&](Hold& hold) {
            hold.On(unrelated);
            NewHandle(row);
          }));
  Observe("work waits", Waits([&](Hold& hold) {
            Handle handle = NewHandle(row);
            hold.On(unrelated);
            REQUIRE_OK(row.work(handle, stream, operand));
          }));
  Observe("destroy waits", Waits([&](Hold& hold) {
            Handle handle = NewUsedHandle(row, stream);
            hold.On(unrelated);
            REQUIRE_OK(row.destroy(handle));
          }));
}
