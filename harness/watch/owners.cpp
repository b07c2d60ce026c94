#include "owners.h"

#include <atomic>
#include <unordered_map>

#include "trace.h"

namespace watch {
namespace {

// A program that resets for ever leaves handles behind for ever.
constexpr int kMostOrphans = 1 << 14;

using Gpus = std::unordered_map<CUcontext, int>;
using Owners = std::unordered_map<const void*, Owner>;
using Lock = std::lock_guard<std::mutex>;

std::atomic<int> orphans = 0;

}  // namespace

void AddContext(CUcontext context, int gpu) {
  const Lock lock(Memory());
  Lasting<Gpus>()[context] = gpu;
}

void EndContext(CUcontext context) {
  const Lock lock(Memory());
  Lasting<Gpus>().erase(context);
  auto& owners = Lasting<Owners>();
  const bool forgets = orphans > kMostOrphans;
  int count = 0;
  for (auto each = owners.begin(); each != owners.end();) {
    Owner& owner = each->second;
    if (owner.ended && forgets) {
      each = owners.erase(each);
      continue;
    }
    owner.ended = owner.ended || owner.context == context;
    count += owner.ended ? 1 : 0;
    ++each;
  }
  orphans = count;
}

int GpuOf(CUcontext context) {
  const Lock lock(Memory());
  const auto found = Lasting<Gpus>().find(context);
  return found != Lasting<Gpus>().end() ? found->second : -1;
}

void AddHandle(const void* handle, const char* kind, CUcontext context) {
  const int gpu = GpuOf(context);
  const Lock lock(Memory());
  Lasting<Owners>().insert_or_assign(handle, Owner{kind, context, gpu});
}

void RemoveHandle(const void* handle) {
  const Lock lock(Memory());
  const auto found = Lasting<Owners>().find(handle);
  if (found != Lasting<Owners>().end() && !found->second.ended) {
    Lasting<Owners>().erase(found);
  }
}

std::optional<Owner> OwnerOf(const void* handle) {
  const Lock lock(Memory());
  const auto found = Lasting<Owners>().find(handle);
  return found != Lasting<Owners>().end() ? std::optional(found->second) : std::nullopt;
}

bool HasOrphans() { return orphans.load(std::memory_order_relaxed) > 0; }

}  // namespace watch
