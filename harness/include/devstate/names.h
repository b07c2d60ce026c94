// Prints CUDA's enumerators by name. The names come from the headers, since asking a CUDA library
// for one is itself a call that can change device state. Only a driver error that the headers
// lack is named by the driver that gave it.
#pragma once

#include <cuda.h>
#include <driver_types.h>

#include <ostream>

void PrintTo(CUresult value, std::ostream* out);
void PrintTo(cudaError_t value, std::ostream* out);
void PrintTo(cudaMemoryType value, std::ostream* out);
void PrintTo(cudaStreamCaptureStatus value, std::ostream* out);
