#pragma once

#include "../blas.h"
#include "../library.h"
#include "devstate/sharing.h"

namespace devstate {

inline Status NamedByLt(cublasStatus_t status) { return {status, cublasLtGetStatusName(status)}; }

inline Library CublasLt() {
  return {
      "cublasLt",
      [](Handle* handle) {
        return NamedByLt(cublasLtCreate(reinterpret_cast<cublasLtHandle_t*>(handle)));
      },
      [](Handle handle, cudaStream_t stream, int* operand) {
        return NamedByLt(MatmulPlan().Run(static_cast<cublasLtHandle_t>(handle), stream, operand));
      },
      [](Handle handle) {
        return NamedByLt(cublasLtDestroy(static_cast<cublasLtHandle_t>(handle)));
      },
      {Loads("cublasLt"), RealGpu()}};
}

}  // namespace devstate
