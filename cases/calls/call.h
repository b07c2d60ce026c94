// A row of the tables of calls, and the arguments that it may use.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <string>
#include <type_traits>
#include <vector>

#include "devstate/driver.h"

namespace devstate {

// Pages of their own, since registering them may keep a whole page out of a forked child.
inline void* NewHostPages() {
  void* pages = mmap(nullptr, kSmall, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(pages != MAP_FAILED);
  return pages;
}

// The defaults are all that a process has before its first call: the default stream, no context
// and no bytes of device memory.
struct Arguments {
  void* host = NewHostPages();
  CUdevice device = 0;
  CUcontext context = nullptr;
  CUstream stream = nullptr;
  CUevent event = nullptr;
  CUfunction function = nullptr;
  CUdeviceptr address = 0;
  void* memory = nullptr;  // `address`, as the runtime takes it.
  std::size_t bytes = 0;
  std::size_t stack_bytes = 1024;
};

// Real, idle handles in the current context. They are never freed, since the call under test may
// have destroyed them.
inline Arguments RealArguments() {
  Arguments real;
  real.device = Device(0);
  real.context = CurrentContext();
  real.stream = NewDriverStream(CU_STREAM_NON_BLOCKING).Release();
  real.event = NewDriverEvent().Release();
  real.function = FunctionOf(LoadModule(), "Nothing");
  real.address = NewDriverMemory(kSmall).Release();
  real.memory = reinterpret_cast<void*>(real.address);
  real.bytes = kSmall;
  REQUIRE_OK(cuCtxGetLimit(&real.stack_bytes, CU_LIMIT_STACK_SIZE));
  real.stack_bytes += 16;  // Setting a limit to the value that it has might do nothing.
  REQUIRE_OK(cuEventRecord(real.event, real.stream));
  REQUIRE_OK(cuCtxSynchronize());
  return real;
}

// Room for an output that nothing reads.
template <class T>
T* Out() {
  static T output{};
  return &output;
}

template <class Status>
struct Call {
  std::string name;
  Status (*make)(const Arguments&);
  Needs needs;
};

template <class Make>
auto RowFor(const std::string& name, Make make, const Needs& needs) {
  return Call<std::invoke_result_t<Make, const Arguments&>>{name, make, needs};
}

// Stands for a call that these headers lack.
template <class Status>
Call<Status> Unbuilt(const std::string& name) {
  return {name, nullptr, {NewerHeaders()}};
}

template <class Status>
using Calls = std::vector<Call<Status>>;

template <class Status>
Calls<Status> Joined(Calls<Status> first, const Calls<Status>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

inline std::string FunctionIn(const std::string& call) { return call.substr(0, call.find('(')); }

}  // namespace devstate

// A row with this name, and then its needs. `call` sees the Arguments as `given`.
#define NAMED_CALL(name, call, ...)                                                      \
  ::devstate::RowFor(name, []([[maybe_unused]] const Arguments& given) { return call; }, \
                     {__VA_ARGS__})

// A row named after the function that it calls.
#define CALL(call, ...) NAMED_CALL(::devstate::FunctionIn(#call), call, __VA_ARGS__)
