// A library as a row of a table. Each has a file in rows/, and a program that links only it.
#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "evidence.h"

namespace devstate {

// Any library's status, printed by its own name.
struct Status {
  int code = 0;
  std::string name = "success";

  bool operator==(const Status& other) const { return code == other.code; }
};

inline void PrintTo(const Status& status, std::ostream* out) { *out << status.name; }

// For a library that has no call to name a status.
#define NAMED_CASE(code) \
  case code:             \
    return { code, #code }

using Handle = void*;

struct Library {
  const char* name;
  Status (*create)(Handle*);
  // One small piece of work. On the device, it goes to this stream and changes the operand.
  Status (*work)(Handle, cudaStream_t, int* operand);
  Status (*destroy)(Handle);
  Needs needs;
  // A compiler's work shows only when what it made is run.
  void (*run_output)(Handle, int* operand) = nullptr;
};

// The row of this program.
std::vector<Library> Linked();

inline bool WorkRan(const Library& library, Handle handle, int* operand) {
  if (library.run_output != nullptr) {
    library.run_output(handle, operand);
  }
  return WorkRan(operand);
}

inline Handle NewHandle(const Library& library) {
  Handle handle = nullptr;
  REQUIRE_OK(library.create(&handle));
  return handle;
}

// A handle that has worked, so that the library has loaded and allocated all that it needs.
inline Handle NewUsedHandle(const Library& library, cudaStream_t stream = nullptr) {
  const auto operand = NewOperand();
  Handle handle = NewHandle(library);
  REQUIRE_OK(library.work(handle, stream, operand));
  REQUIRE(WorkRan(library, handle, operand));
  return handle;
}

// Reads what the work returns, and whether it ran.
inline void ObserveWork(const Library& library, Handle handle, cudaStream_t stream, int* operand) {
  if (Observe("work", library.work(handle, stream, operand)) == Status{}) {
    Observe("the work ran", WorkRan(library, handle, operand));
  }
}

}  // namespace devstate
