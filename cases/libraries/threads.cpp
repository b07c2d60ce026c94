// A library's handles on several threads.
#include <atomic>
#include <future>
#include <thread>

#include "devstate/sharing.h"
#include "library.h"

// A handle works, and can be destroyed, on a thread that has never called CUDA. Work on the device
// gives that thread a context.
// Rests on: the work ran = true; destroy = ...SUCCESS; [nccl] destroy = ncclSuccess;
// work gives that thread a context = true;
// [nvrtc, nvJitLink] work gives that thread a context = false
PROBE_TABLE(libraries, HandleOnAnotherThread, Linked(), Gpus(1), SharesContext(),
            Symptom("A thread has no current context")) {
  const auto operand = NewOperand();
  Handle handle = NewHandle(row);

  const Status work = OnNewThread([&] {
    Status status = Observe("work", row.work(handle, nullptr, operand));
    Observe("work gives that thread a context", CurrentContext() != nullptr);
    return status;
  });

  if (work == Status{}) {
    Observe("the work ran", WorkRan(row, handle, operand));
  }
  OnNewThread([&] { Observe("destroy", row.destroy(handle)); });
}

// Two threads can each create, use and destroy a handle at the same moment, even as the first use
// of the library, when it sets up what it keeps for the whole process.
// Rests on: both threads' work ran = true
PROBE_TABLE(libraries, HandlesOnTwoThreadsAtOnce, Linked(), Gpus(1), Full()) {
  UseDevice(0);
  std::atomic<int> ready = 0;
  const auto use_the_library = [&] {
    const auto stream = NewStream(cudaStreamNonBlocking);
    const auto operand = NewOperand();
    for (++ready; ready < 2;) {
      std::this_thread::yield();
    }
    Handle handle = nullptr;
    return row.create(&handle) == Status{} && row.work(handle, stream, operand) == Status{} &&
           WorkRan(row, handle, operand) && row.destroy(handle) == Status{};
  };

  auto theirs = std::async(std::launch::async, use_the_library);
  const bool mine = use_the_library();

  Observe("both threads' work ran", theirs.get() && mine);
}
