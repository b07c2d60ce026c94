// What each function of the two APIs means for device state, told from its name and its arguments.
#pragma once

#include <array>
#include <string>

namespace watch {

enum class Role {
  kOther,
  // It returns no error code.
  kSilent,
  // It changes nothing, and frameworks call it around every launch.
  kGetter,
  // It chooses the thread's device.
  kSelects,
  // It runs, copies or allocates something on the device.
  kWorks,
  kDestroysEvent,
};

// The streams and events among a call's arguments.
struct Handles {
  std::array<const void*, 2> used{};
  const void* const* new_event = nullptr;
};
using HandleReader = Handles (*)(const void* arguments);

// Each takes the name of a callback, such as cudaMalloc_v3020.
Role RoleOf(const std::string& callback);
// Null for a function that takes none.
HandleReader ReaderOf(const std::string& callback);

const char* ErrorName(bool of_runtime, int code);

}  // namespace watch
