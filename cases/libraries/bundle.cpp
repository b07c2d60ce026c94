// Several libraries in one process.
#include "bundle.h"

// Loading cuBLAS, cuBLASLt, cuSOLVER and cuSPARSE and asking for their versions makes no context.
// So creating handles lazily can save one.
// Rests on: active after loading = false; active after asking for versions = false
PROBE(libraries, ContextBeforeAnyHandle, Gpus(1), LoadsBundle()) {
  Observe("active after loading", IsPrimaryActive(0));

  int major = 0;
  REQUIRE_OK(Named(cublasGetProperty(MAJOR_VERSION, &major)));
  REQUIRE_OK(Named(cublasLtGetProperty(MAJOR_VERSION, &major)));
  REQUIRE_OK(Named(cusolverGetProperty(MAJOR_VERSION, &major)));
  REQUIRE_OK(Named(cusparseGetProperty(MAJOR_VERSION, &major)));

  Observe("active after asking for versions", IsPrimaryActive(0));
}

// The libraries work again after a reset, for a program that destroys its handles before it and
// creates new ones after. What they cache for the process must not refer to the old context.
// Rests on: cublas ran = true; cublasLt ran = true; cusolver ran = true; cusparse ran = true
PROBE(libraries, NewHandlesAfterReset, Gpus(1), LoadsBundle(),
      Symptom("A handle outlives a reset")) {
  Destroy(NewUsedBundle());
  REQUIRE_OK(cudaDeviceReset());
  const auto operand = NewOperand();

  for (const Library& library : Bundled()) {
    const std::string name = library.name;
    Handle handle = nullptr;
    if (Observe(name + " create", library.create(&handle)) == Status{}) {
      Rewind(operand);
      Observe(name + " work", library.work(handle, nullptr, operand));
      Observe(name + " ran", WorkRan(operand));
    }
  }
}

// A thread's library handles go on working after another thread has made its own, destroyed them
// and ended. Each library keeps some state for the whole process.
// Rests on: cublas ran = true; cublasLt ran = true; cusolver ran = true; cusparse ran = true
PROBE(libraries, BundleAfterAnotherThreadsHasGone, Gpus(1), LoadsBundle()) {
  const Bundle mine = NewUsedBundle();
  const auto operand = NewOperand();

  OnNewThread([] { Destroy(NewUsedBundle()); });

  for (const auto& [library, handle] : mine.handles) {
    Rewind(operand);
    Observe(library.name, library.work(handle, mine.stream, operand));
    Observe(std::string(library.name) + " ran", WorkRan(operand));
  }
}
