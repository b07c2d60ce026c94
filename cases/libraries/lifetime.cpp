// A library after a reset, in a forked child and at exit.
#include <chrono>
#include <cstdlib>
#include <functional>
#include <string>

#include "library.h"

namespace {

// A child has none of the library's threads, and may wait for one for ever.
void InChild(const std::string& step, const std::function<Status()>& call) {
  Child child([&](const Channel&) { Observe(step, call()); });
  Observe(step + " ends in", child.Wait(std::chrono::seconds(3)));
}

}  // namespace

// A library works again after a reset, for a program that destroys its handle before it and creates
// a new one after. What it caches for the process must not refer to the old context.
// Rests on: the work ran = true
PROBE_TABLE(libraries, NewHandleAfterReset, Linked(), Gpus(1), Full(),
            Symptom("A handle outlives a reset")) {
  REQUIRE_OK(row.destroy(NewUsedHandle(row)));
  REQUIRE_OK(cudaDeviceReset());
  const auto operand = NewOperand();

  Handle handle = nullptr;
  if (Observe("create", row.create(&handle)) == Status{}) {
    ObserveWork(row, handle, nullptr, operand);
    Observe("destroy", row.destroy(handle));
  }
}

// In a child that is forked from a process which uses the GPU, a library's calls fail without a
// crash, and only the compilers still work. The parent's handle is unharmed.
// Rests on: create in the child ends in = exit 0; work in the child ends in = exit 0;
// destroy in the child ends in = exit 0; [cu*] create in the child = ...INITIALI...;
// [nccl] work in the child = ncclUnhandledCudaError;
// [nvrtc, nvJitLink] work in the child = ..._SUCCESS; the work ran = true
PROBE_TABLE(libraries, HandleInForkedChild, Linked(), Gpus(1), Full(),
            Symptom("A forked worker cannot start CUDA")) {
  const auto operand = NewOperand();
  NewUsedHandle(row);
  Handle handle = NewHandle(row);

  InChild("create in the child", [&] {
    Handle another = nullptr;
    return row.create(&another);
  });
  InChild("work in the child", [&] { return row.work(handle, nullptr, operand); });
  InChild("destroy in the child", [&] { return row.destroy(handle); });

  ObserveWork(row, handle, nullptr, operand);
}

// A handle can be destroyed by an exit handler that is older than CUDA's own, as by a static owner
// that is filled on first use. Only NCCL reports an error then.
// Rests on: ending = exit 0; destroy = ..._SUCCESS; [nccl] destroy = ncclUnhandledCudaError
PROBE_TABLE(libraries, HandleDestroyedAtExit, Linked(), Gpus(1), Full(), Symptom("A crash at exit"),
            Undefined("CUDA Programming Guide: Initialization")) {
  static Handle handle = nullptr;
  static const auto kDestroy = row.destroy;

  const std::string ending = EndingOf([&] {
    std::atexit([] { Observe("destroy", kDestroy(handle)); });
    handle = NewUsedHandle(row);
  });

  Observe("ending", ending);
}
