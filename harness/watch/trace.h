// Appends events to the trace, which runner/devstate/watch/trace.py describes and reads.
#pragma once

#include <mutex>
#include <string>
#include <vector>

namespace watch {

// A program may call CUDA after its exit handlers, so nothing here is ever destroyed.
template <typename T>
T& Lasting() {
  static T& value = *new T;
  return value;
}

// Guards all that the library remembers. Nothing calls CUDA or the loader while it is held.
inline std::mutex& Memory() { return Lasting<std::mutex>(); }

struct Field {
  Field(const char* name, const std::string& text);
  Field(const char* name, long number);

  std::string json;
};
using Fields = std::vector<Field>;

void Write(const char* event, const Fields& fields, const Fields& place = {});

// Writes the event with the caller's place, but only the first few times that it has these fields.
// So neither the trace nor the time spent on stacks grows with the number of calls.
void Note(const char* event, const Fields& fields);

// Whether an event with these fields has come only a few times so far. Counts it.
bool IsRare(const char* event, const Fields& fields);

// In a forked child. It says where it was forked before its first event, if it ever has one.
void BeginChild(const Fields& place_of_fork);

}  // namespace watch
