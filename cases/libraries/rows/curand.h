#pragma once

#include <curand.h>

#include "../library.h"
#include "devstate/sharing.h"

namespace devstate {

inline Status Named(curandStatus_t status) {
  switch (status) {
    NAMED_CASE(CURAND_STATUS_SUCCESS);
    NAMED_CASE(CURAND_STATUS_NOT_INITIALIZED);
    NAMED_CASE(CURAND_STATUS_ALLOCATION_FAILED);
    NAMED_CASE(CURAND_STATUS_LAUNCH_FAILURE);
    NAMED_CASE(CURAND_STATUS_PREEXISTING_FAILURE);
    NAMED_CASE(CURAND_STATUS_INITIALIZATION_FAILED);
    NAMED_CASE(CURAND_STATUS_INTERNAL_ERROR);
    default:
      return {status, "cuRAND status " + std::to_string(status)};
  }
}

// A number up to 1, which the operand does not hold before.
inline Status DrawNumber(Handle handle, cudaStream_t stream, int* operand) {
  auto* const generator = static_cast<curandGenerator_t>(handle);
  const curandStatus_t status = curandSetStream(generator, stream);
  return Named(status != CURAND_STATUS_SUCCESS
                   ? status
                   : curandGenerateUniform(generator, Floats(operand), 1));
}

inline Library Curand() {
  return {"curand",
          [](Handle* handle) {
            return Named(curandCreateGenerator(reinterpret_cast<curandGenerator_t*>(handle),
                                               CURAND_RNG_PSEUDO_DEFAULT));
          },
          DrawNumber,
          [](Handle handle) {
            return Named(curandDestroyGenerator(static_cast<curandGenerator_t>(handle)));
          },
          {Loads("curand"), RealGpu()}};
}

}  // namespace devstate
