// Reads the calling thread's Python frames without the interpreter's lock. Frameworks release that
// lock around CUDA calls, and waiting for it there could deadlock. The frames stand still
// meanwhile, as they are this thread's own.
#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <optional>

#include "place.h"

namespace watch {
namespace {

constexpr int kDeepest = 100;

// Where a thread has its innermost frame, a frame its caller and its code, the code its names, and
// any object its type.
struct Offsets {
  std::uint64_t current_frame, previous, code, filename, name, type;
};

struct Python {
  int (*is_initialized)() = nullptr;
  const char* (*this_thread)() = nullptr;
  void (*dump)(int file, const char* thread) = nullptr;
  // For the versions that export no `dump`.
  std::optional<Offsets> offsets;
  const void* code_type = nullptr;
  int (*line_of)(const char* frame) = nullptr;
  ssize_t (*length_of)(const char* text) = nullptr;
  std::uint32_t (*character_of)(const char* text, ssize_t index) = nullptr;
} python;

template <typename T>
void Find(T& pointer, const char* name) {
  if (pointer == nullptr) {
    pointer = reinterpret_cast<T>(dlsym(RTLD_DEFAULT, name));
  }
}

// From 3.13 they stand in _Py_DebugOffsets, with which _PyRuntime begins.
std::optional<Offsets> OffsetsOf(const std::string& version) {
  const std::uint64_t* words = nullptr;
  Find(words, "_PyRuntime");
  if (version.rfind("3.10.", 0) == 0) {
    return Offsets{24, 24, 32, 104, 112, 8};
  }
  if (version.rfind("3.13.", 0) == 0 && words != nullptr) {
    return Offsets{words[23], words[29], words[30], words[35], words[36], words[45]};
  }
  if (version.rfind("3.14.", 0) == 0 && words != nullptr) {
    return Offsets{words[26], words[32], words[33], words[40], words[41], words[51]};
  }
  return std::nullopt;
}

std::string Dumped(const char* thread) {
  const int file = memfd_create("devstate", MFD_CLOEXEC);
  if (file < 0) {
    return "";
  }
  python.dump(file, thread);
  std::string text(lseek(file, 0, SEEK_CUR), '\0');
  const bool whole = pread(file, text.data(), text.size(), 0) == static_cast<ssize_t>(text.size());
  close(file);
  return whole ? text : "";
}

const char* Member(const char* object, std::uint64_t offset) {
  const auto value = *reinterpret_cast<const std::uintptr_t*>(object + offset);
  // A frame's reference to its code has flags in the lowest bits.
  return reinterpret_cast<const char*>(value & ~std::uintptr_t{3});
}

std::string Escaped(const char* unicode) {
  std::string text;
  for (ssize_t i = 0; i < python.length_of(unicode); ++i) {
    const std::uint32_t c = python.character_of(unicode, i);
    char escape[12] = {};
    std::snprintf(escape, sizeof escape, c >= ' ' && c <= '~' ? "%c" : "\\U%08x", c);
    text += escape;
  }
  return text;
}

std::string Walked(const char* thread, const Offsets& at) {
  std::string text;
  const char* frame = Member(thread, at.current_frame);
  for (int i = 0; frame != nullptr && i < kDeepest; ++i, frame = Member(frame, at.previous)) {
    const char* code = Member(frame, at.code);
    if (code != nullptr && Member(code, at.type) == python.code_type) {
      text += "  File \"" + Escaped(Member(code, at.filename)) + "\", line " +
              std::to_string(python.line_of(frame)) + " in " + Escaped(Member(code, at.name)) +
              "\n";
    }
  }
  return text;
}

}  // namespace

void FindPython() {
  Find(python.is_initialized, "Py_IsInitialized");
  Find(python.this_thread, "PyGILState_GetThisThreadState");
  Find(python.dump, "PyUnstable_DumpTraceback");
  Find(python.dump, "_Py_DumpTraceback");
  Find(python.code_type, "PyCode_Type");
  Find(python.line_of, "PyUnstable_InterpreterFrame_GetLine");
  Find(python.line_of, "PyFrame_GetLineNumber");
  Find(python.length_of, "PyUnicode_GetLength");
  Find(python.character_of, "PyUnicode_ReadChar");
  const char* (*version)() = nullptr;
  Find(version, "Py_GetVersion");
  python.offsets = version != nullptr ? OffsetsOf(version()) : std::nullopt;
}

std::string PythonStack() {
  const bool runs = python.this_thread != nullptr && python.is_initialized() != 0;
  const char* thread = runs ? python.this_thread() : nullptr;
  if (thread == nullptr) {
    return "";
  }
  if (python.dump != nullptr) {
    return Dumped(thread);
  }
  return python.offsets ? Walked(thread, *python.offsets) : "";
}

}  // namespace watch
