#include "functions.h"

#include <cupti.h>

#include <algorithm>
#include <initializer_list>
#include <type_traits>

namespace watch {
namespace {

using Names = std::initializer_list<const char*>;

bool IsOneOf(const std::string& name, Names names) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

bool Has(const std::string& name, Names parts) {
  return std::any_of(parts.begin(), parts.end(),
                     [&](const char* part) { return name.find(part) != std::string::npos; });
}

template <typename T>
void Add(Handles& handles, T argument) {
  if constexpr (std::is_same_v<T, CUstream> || std::is_same_v<T, CUevent>) {
    handles.used[handles.used[0] != nullptr ? 1 : 0] = argument;
  } else if constexpr (std::is_same_v<T, CUevent*>) {
    handles.new_event = reinterpret_cast<const void* const*>(argument);
  }
}

// Declares a function that adds the member if the arguments have it, and one that does nothing.
#define MEMBER(function, ...)                                                             \
  template <typename T>                                                                   \
  auto function(Handles& handles, const T& arguments, int)->decltype(void(__VA_ARGS__)) { \
    Add(handles, __VA_ARGS__);                                                            \
  }                                                                                       \
  template <typename T>                                                                   \
  void function(Handles&, const T&, long) {}

MEMBER(AddEvent, arguments.event)
MEMBER(AddDriverEvent, arguments.hEvent)
MEMBER(AddNewEvent, arguments.phEvent)
MEMBER(AddStart, arguments.hStart)
MEMBER(AddEnd, arguments.hEnd)
MEMBER(AddStream, arguments.stream)
MEMBER(AddDriverStream, arguments.hStream)
MEMBER(AddConfiguredStream, arguments.config != nullptr ? arguments.config->hStream : nullptr)

template <typename Arguments>
Handles Read(const void* pointer) {
  const auto& arguments = *static_cast<const Arguments*>(pointer);
  Handles handles;
  AddEvent(handles, arguments, 0);
  AddDriverEvent(handles, arguments, 0);
  AddNewEvent(handles, arguments, 0);
  AddStart(handles, arguments, 0);
  AddEnd(handles, arguments, 0);
  AddStream(handles, arguments, 0);
  AddDriverStream(handles, arguments, 0);
  AddConfiguredStream(handles, arguments, 0);
  return handles;
}

template <typename T>
struct Named {
  T value;
  const char* name;
};

constexpr Named<HandleReader> kReaders[] = {
#define FUNCTION(name) {Read<name##_params_st>, #name},
#include "with_handles.inc"
};

constexpr Named<int> kRuntimeErrors[] = {
#include "cudaError.inc"
};

constexpr Named<int> kDriverErrors[] = {
#include "CUresult.inc"
};

template <typename Table>
const char* NameIn(const Table& errors, int code) {
  for (const Named<int>& error : errors) {
    if (error.value == code) {
      return error.name;
    }
  }
  return "an unknown error";
}

}  // namespace

Role RoleOf(const std::string& callback) {
  const std::size_t start = std::min(callback.find_first_not_of('_'), callback.size());
  const std::string name = callback.substr(start, callback.find('_', start) - start);
  if (IsOneOf(name, {"cudaGetErrorName", "cudaGetErrorString", "cudaCreateChannelDesc"})) {
    return Role::kSilent;
  }
  if (IsOneOf(name, {"cudaGetDevice", "cudaGetDeviceCount", "cudaGetLastError", "cudaGetKernel",
                     "cudaPeekAtLastError", "cuCtxGetCurrent", "cuCtxGetDevice", "cuKernelGetName",
                     "cuDevicePrimaryCtxGetState", "cuDeviceGetAttribute"})) {
    return Role::kGetter;
  }
  if (IsOneOf(name, {"cudaSetDevice", "cudaSetValidDevices", "cuCtxSetCurrent", "cuCtxPushCurrent",
                     "cuCtxCreate"})) {
    return Role::kSelects;
  }
  if (IsOneOf(name, {"cudaEventDestroy", "cuEventDestroy"})) {
    return Role::kDestroysEvent;
  }
  const bool works = Has(name, {"Launch", "Memcpy", "Memset", "Malloc", "MemAlloc", "MemCreate",
                                "ArrayCreate", "MemPrefetch", "IpcOpenMem"});
  return works && !Has(name, {"Host", "Node"}) ? Role::kWorks : Role::kOther;
}

HandleReader ReaderOf(const std::string& callback) {
  for (const auto& reader : kReaders) {
    if (callback == reader.name) {
      return reader.value;
    }
  }
  return nullptr;
}

const char* ErrorName(bool of_runtime, int code) {
  return of_runtime ? NameIn(kRuntimeErrors, code) : NameIn(kDriverErrors, code);
}

}  // namespace watch
