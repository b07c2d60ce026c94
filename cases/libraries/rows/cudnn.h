#pragma once

#include <cudnn.h>

#include "../library.h"
#include "devstate/sharing.h"

namespace devstate {

inline Status Named(cudnnStatus_t status) {
  if (status == CUDNN_STATUS_ARCH_MISMATCH) {
    NotRun("needs a cuDNN that supports this GPU");
  }
  return {status, cudnnGetErrorString(status)};
}

inline Status FillTensor(Handle handle, cudaStream_t stream, int* operand) {
  auto* const dnn = static_cast<cudnnHandle_t>(handle);
  cudnnTensorDescriptor_t tensor = nullptr;
  REQUIRE_OK(Named(cudnnCreateTensorDescriptor(&tensor)));
  REQUIRE_OK(
      Named(cudnnSetTensor4dDescriptor(tensor, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 1, 1, 1, 1)));
  const float one = 1;
  cudnnStatus_t status = cudnnSetStream(dnn, stream);
  status = status != CUDNN_STATUS_SUCCESS ? status : cudnnSetTensor(dnn, tensor, operand, &one);
  REQUIRE_OK(Named(cudnnDestroyTensorDescriptor(tensor)));
  return Named(status);
}

inline Library Cudnn() {
  return {
      "cudnn",
      [](Handle* handle) { return Named(cudnnCreate(reinterpret_cast<cudnnHandle_t*>(handle))); },
      FillTensor,
      [](Handle handle) { return Named(cudnnDestroy(static_cast<cudnnHandle_t>(handle))); },
      {Loads("cudnn"), RealGpu()}};
}

}  // namespace devstate
