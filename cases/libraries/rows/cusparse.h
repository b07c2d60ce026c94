#pragma once

#include <cusparse.h>

#include "../library.h"
#include "devstate/sharing.h"

namespace devstate {

inline Status Named(cusparseStatus_t status) { return {status, cusparseGetErrorName(status)}; }

inline Status CompressRows(Handle handle, cudaStream_t stream, int* operand) {
  auto* const sparse = static_cast<cusparseHandle_t>(handle);
  const cusparseStatus_t status = cusparseSetStream(sparse, stream);
  return Named(
      status != CUSPARSE_STATUS_SUCCESS
          ? status
          : cusparseXcoo2csr(sparse, operand + kZeros, 1, 1, operand, CUSPARSE_INDEX_BASE_ZERO));
}

inline Library Cusparse() {
  return {
      "cusparse",
      [](Handle* handle) {
        return Named(cusparseCreate(reinterpret_cast<cusparseHandle_t*>(handle)));
      },
      CompressRows,
      [](Handle handle) { return Named(cusparseDestroy(static_cast<cusparseHandle_t>(handle))); },
      {Loads("cusparse"), RealGpu()}};
}

}  // namespace devstate
