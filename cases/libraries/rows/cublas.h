#pragma once

#include "../blas.h"
#include "../library.h"

namespace devstate {

inline Status Named(cublasStatus_t status) { return {status, cublasGetStatusName(status)}; }

inline Library Cublas() {
  return {
      "cublas",
      [](Handle* handle) { return Named(cublasCreate(reinterpret_cast<cublasHandle_t*>(handle))); },
      [](Handle handle, cudaStream_t stream, int* operand) {
        auto* const blas = static_cast<cublasHandle_t>(handle);
        const cublasStatus_t status = cublasSetStream(blas, stream);
        return Named(status != CUBLAS_STATUS_SUCCESS ? status : Halve(blas, operand));
      },
      [](Handle handle) { return Named(cublasDestroy(static_cast<cublasHandle_t>(handle))); },
      {Loads("cublas")}};
}

}  // namespace devstate
