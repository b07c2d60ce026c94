#pragma once

#include <cusolverDn.h>

#include "../library.h"
#include "devstate/sharing.h"

namespace devstate {

inline Status Named(cusolverStatus_t status) {
  switch (status) {
    NAMED_CASE(CUSOLVER_STATUS_SUCCESS);
    NAMED_CASE(CUSOLVER_STATUS_NOT_INITIALIZED);
    NAMED_CASE(CUSOLVER_STATUS_ALLOC_FAILED);
    NAMED_CASE(CUSOLVER_STATUS_INVALID_VALUE);
    NAMED_CASE(CUSOLVER_STATUS_ARCH_MISMATCH);
    NAMED_CASE(CUSOLVER_STATUS_MAPPING_ERROR);
    NAMED_CASE(CUSOLVER_STATUS_EXECUTION_FAILED);
    NAMED_CASE(CUSOLVER_STATUS_INTERNAL_ERROR);
    NAMED_CASE(CUSOLVER_STATUS_NOT_SUPPORTED);
    default:
      return {status, "cuSOLVER status " + std::to_string(status)};
  }
}

inline Status Factorise(Handle handle, cudaStream_t stream, int* operand) {
  auto* const solver = static_cast<cusolverDnHandle_t>(handle);
  const cusolverStatus_t status = cusolverDnSetStream(solver, stream);
  int* info = operand + kScratch - 1;
  return Named(status != CUSOLVER_STATUS_SUCCESS
                   ? status
                   : cusolverDnSpotrf(solver, CUBLAS_FILL_MODE_LOWER, 1, Floats(operand), 1,
                                      Floats(operand + kScratch), kOperandWords - kScratch, info));
}

inline Library Cusolver() {
  return {"cusolver",
          [](Handle* handle) {
            return Named(cusolverDnCreate(reinterpret_cast<cusolverDnHandle_t*>(handle)));
          },
          Factorise,
          [](Handle handle) {
            return Named(cusolverDnDestroy(static_cast<cusolverDnHandle_t>(handle)));
          },
          {Loads("cusolver"), RealGpu()}};
}

}  // namespace devstate
