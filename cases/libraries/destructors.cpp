// Bundles that a thread_local or static destructor takes down.
#include <optional>

#include "bundle.h"
#include "devstate/poison.h"

namespace {

struct Owner {
  std::optional<Bundle> bundle;
  ~Owner() {
    if (!bundle) {
      return;
    }
    for (const auto& [library, handle] : bundle->handles) {
      Observe(library.name, library.destroy(handle));
    }
    Observe("stream", cudaStreamDestroy(bundle->stream));
  }
};

// Each is constructed by its first call, which fixes its turn among the exit handlers.
Owner& ThreadLocalOwner() {
  thread_local Owner owner;
  return owner;
}

Owner& StaticOwner() {
  static Owner owner;
  return owner;
}

struct Storage {
  const char* name;
  Owner& (*owner)();
};

constexpr Storage kStorages[] = {{"thread_local", ThreadLocalOwner}, {"static", StaticOwner}};

}  // namespace

// A bundle of library handles and their stream can be destroyed while the process exits, by an
// owner that was constructed after them. That is the order when the owner's constructor creates
// them.
// Rests on: ending = exit 0; cublas = CUBLAS_STATUS_SUCCESS; cublasLt = CUBLAS_STATUS_SUCCESS;
// cusolver = CUSOLVER_STATUS_SUCCESS; cusparse = CUSPARSE_STATUS_SUCCESS; stream = cudaSuccess
PROBE_TABLE(libraries, BundleDestroyedAtExit, kStorages, Gpus(1), LoadsBundle(),
            Symptom("A crash at exit"), Undefined("CUDA Programming Guide: Initialization")) {
  const std::string ending = EndingOf([&] {
    const Bundle bundle = NewUsedBundle();
    row.owner().bundle = bundle;
  });

  Observe("ending", ending);
}

// A static owner that is constructed empty and filled on first use can still destroy its library
// handles at exit, but gets cudaErrorCudartUnloading for their stream. It is older than CUDA's own
// exit handlers. A thread_local owner gets no error.
// Rests on: cublas = CUBLAS_STATUS_SUCCESS; cublasLt = CUBLAS_STATUS_SUCCESS;
// cusolver = CUSOLVER_STATUS_SUCCESS; cusparse = CUSPARSE_STATUS_SUCCESS; stream = cudaSuccess;
// [static] stream = cudaErrorCudartUnloading
PROBE_TABLE(libraries, LazyBundleDestroyedAtExit, kStorages, Gpus(1), LoadsBundle(),
            Symptom("A crash at exit"), Undefined("CUDA Programming Guide: Initialization")) {
  const std::string ending = EndingOf([&] {
    Owner& owner = row.owner();
    owner.bundle = NewUsedBundle();
  });

  Observe("ending", ending);
}

// A program that ends with cudaDeviceReset crashes when its destructors go on to destroy a bundle
// of library handles and their stream.
// Rests on: ending = SIGSEGV
PROBE_TABLE(libraries, BundleDestroyedAfterReset, kStorages, Gpus(1), LoadsBundle(),
            Symptom("A crash at exit"), Undefined("cuda_runtime_api.h: cudaDeviceReset")) {
  const std::string ending = EndingOf([&] {
    const Bundle bundle = NewUsedBundle();
    row.owner().bundle = bundle;
    PoisonFreedMemory();
    REQUIRE_OK(cudaDeviceReset());
  });

  Observe("ending", ending);
}

// A worker's thread_local destructor can destroy its bundle of library handles when the thread
// ends. By then CUDA may have dropped its own state for that thread.
// Rests on: cublas = CUBLAS_STATUS_SUCCESS; cublasLt = CUBLAS_STATUS_SUCCESS;
// cusolver = CUSOLVER_STATUS_SUCCESS; cusparse = CUSPARSE_STATUS_SUCCESS; stream = cudaSuccess
PROBE(libraries, BundleDestroyedAtThreadEnd, Gpus(1), LoadsBundle()) {
  OnNewThread([] {
    Owner& owner = ThreadLocalOwner();
    owner.bundle = NewUsedBundle();
  });
}
