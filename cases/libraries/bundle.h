// The bundle of handles that a numerical library keeps for each thread.
#pragma once

#include <utility>
#include <vector>

#include "rows/cublas.h"
#include "rows/cublasLt.h"
#include "rows/cusolver.h"
#include "rows/cusparse.h"

namespace devstate {

inline Need LoadsBundle() { return Loads("cublas cublasLt cusolver cusparse"); }

inline std::vector<Library> Bundled() { return {Cublas(), CublasLt(), Cusolver(), Cusparse()}; }

// It ends nothing by itself, since when and how it ends is what the cases vary.
struct Bundle {
  cudaStream_t stream;
  std::vector<std::pair<Library, Handle>> handles;
};

// A bundle on the current device, each of whose handles has worked on its stream.
inline Bundle NewUsedBundle() {
  Bundle bundle{NewStream(cudaStreamNonBlocking).Release(), {}};
  for (const Library& library : Bundled()) {
    bundle.handles.emplace_back(library, NewUsedHandle(library, bundle.stream));
  }
  return bundle;
}

inline void Destroy(const Bundle& bundle) {
  for (const auto& [library, handle] : bundle.handles) {
    REQUIRE_OK(library.destroy(handle));
  }
  REQUIRE_OK(cudaStreamDestroy(bundle.stream));
}

}  // namespace devstate
