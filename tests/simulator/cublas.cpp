// The little of cuBLAS that shows which context a handle belongs to. Its types are written out
// here.
#include <cuda.h>
#include <cuda_runtime_api.h>

#include <vector>

#include "model/outside.h"

using simulator::Outside;

namespace {

enum Status { kSuccess = 0, kNotInitialised = 1 };

struct Handle {
  unsigned long long context_id;
};

// Defined by the simulated libcuda whatever the toolkit's headers declare.
extern "C" CUresult cuCtxGetId(CUcontext context, unsigned long long* id);

unsigned long long CurrentContextId() {
  unsigned long long id = 0;
  cuCtxGetId(nullptr, &id);
  return id;
}

void RequireOwnContext(const Handle* handle) {
  if (handle->context_id != CurrentContextId()) {
    Outside("a cuBLAS handle under another context");
  }
}

}  // namespace

extern "C" {

Status cublasCreate_v2(Handle** handle) {
  if (cudaFree(nullptr) != cudaSuccess) {
    return kNotInitialised;
  }
  *handle = new Handle{CurrentContextId()};
  return kSuccess;
}

Status cublasDestroy_v2(Handle* handle) {
  RequireOwnContext(handle);
  delete handle;
  return cudaDeviceSynchronize() == cudaSuccess ? kSuccess : kNotInitialised;
}

Status cublasSetStream_v2(Handle* /*handle*/, cudaStream_t stream) {
  if (stream != nullptr) {
    Outside("a cuBLAS handle on another stream than the default one");
  }
  return kSuccess;
}

Status cublasSscal_v2(Handle* handle, int count, const float* factor, float* values, int stride) {
  RequireOwnContext(handle);
  cudaPointerAttributes where{};
  cudaPointerGetAttributes(&where, values);
  if (where.devicePointer == nullptr || stride != 1 || count < 1) {
    Outside("cublasSscal of anything but a dense vector that the device can reach");
  }
  std::vector<float> copy(count);
  cudaMemcpy(copy.data(), values, count * sizeof(float), cudaMemcpyDefault);
  for (float& value : copy) {
    value *= *factor;
  }
  cudaMemcpy(values, copy.data(), count * sizeof(float), cudaMemcpyDefault);
  return kSuccess;
}

const char* cublasGetStatusName(Status status) {
  return status == kSuccess ? "CUBLAS_STATUS_SUCCESS" : "CUBLAS_STATUS_NOT_INITIALIZED";
}

}  // extern "C"
