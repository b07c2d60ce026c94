#include "devstate/names.h"

#include <dlfcn.h>

#include <initializer_list>

namespace {

struct Enumerator {
  int value;
  const char* name;
};

void PrintFrom(std::initializer_list<Enumerator> enumerators, const char* type, int value,
               std::ostream* out, const char* (*otherwise)(int) = nullptr) {
  for (const Enumerator& enumerator : enumerators) {
    if (enumerator.value == value) {
      *out << enumerator.name;
      return;
    }
  }
  if (const char* name = otherwise != nullptr ? otherwise(value) : nullptr) {
    *out << name;
    return;
  }
  *out << type << "(" << value << ")";
}

// A driver may be newer than the headers, and a reading must not depend on which those were.
const char* NameFromDriver(int value) {
  const auto ask =
      reinterpret_cast<decltype(&cuGetErrorName)>(dlsym(RTLD_DEFAULT, "cuGetErrorName"));
  const char* name = nullptr;
  return ask != nullptr && ask(static_cast<CUresult>(value), &name) == CUDA_SUCCESS ? name
                                                                                    : nullptr;
}

}  // namespace

void PrintTo(CUresult value, std::ostream* out) {
  PrintFrom(
      {
#include "CUresult.inc"
      },
      "CUresult", value, out, NameFromDriver);
}

void PrintTo(cudaError_t value, std::ostream* out) {
  PrintFrom(
      {
#include "cudaError.inc"
      },
      "cudaError", value, out);
}

void PrintTo(cudaMemoryType value, std::ostream* out) {
  PrintFrom(
      {
#include "cudaMemoryType.inc"
      },
      "cudaMemoryType", value, out);
}

void PrintTo(cudaStreamCaptureStatus value, std::ostream* out) {
  PrintFrom(
      {
#include "cudaStreamCaptureStatus.inc"
      },
      "cudaStreamCaptureStatus", value, out);
}
