// Remembers the context that each stream and event belongs to.
#pragma once

#include <cuda.h>

#include <optional>

namespace watch {

struct Owner {
  // "stream" or "event"
  const char* kind;
  CUcontext context;
  int gpu;
  // The context has been reset or destroyed since.
  bool ended = false;
};

void AddContext(CUcontext context, int gpu);
void EndContext(CUcontext context);
// -1 for one that is not known.
int GpuOf(CUcontext context);

void AddHandle(const void* handle, const char* kind, CUcontext context);
// A handle whose context has ended is kept, until a new one gets its address.
void RemoveHandle(const void* handle);
std::optional<Owner> OwnerOf(const void* handle);

// Whether any handle has outlived its context. It takes no lock, so every call can ask.
bool HasOrphans();

}  // namespace watch
