#include "place.h"

#include <execinfo.h>
#include <link.h>

#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>

namespace watch {
namespace {

constexpr int kDeepest = 64;

struct Frame {
  ElfW(Addr) address;
  std::string module = {};
};

int FindModule(dl_phdr_info* module, std::size_t /*size*/, void* sought) {
  Frame& frame = *static_cast<Frame*>(sought);
  for (int i = 0; i < module->dlpi_phnum; ++i) {
    const auto& segment = module->dlpi_phdr[i];
    const ElfW(Addr) address = frame.address - module->dlpi_addr;
    if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_memsz) {
      frame = {address, *module->dlpi_name != '\0' ? module->dlpi_name : "/proc/self/exe"};
      return 1;
    }
  }
  return 0;
}

// A line for each frame: the address in hexadecimal, as it is in the module's file, and that file.
std::string NativeStack() {
  std::array<void*, kDeepest> returns{};
  const int depth = backtrace(returns.data(), kDeepest);
  std::string text;
  for (int i = 0; i < depth; ++i) {
    // A return address may belong to the line after the call.
    Frame frame{reinterpret_cast<ElfW(Addr)>(returns[i]) - 1};
    char path[PATH_MAX] = {};
    char address[20] = {};
    if (dl_iterate_phdr(FindModule, &frame) != 0 && realpath(frame.module.c_str(), path)) {
      std::snprintf(address, sizeof address, "%lx ", static_cast<unsigned long>(frame.address));
      text.append(address).append(path).append("\n");
    }
  }
  return text;
}

}  // namespace

void PreparePlaces() {
  // The first backtrace loads the unwinder.
  NativeStack();
  FindPython();
}

Fields Place() { return {{"stack", NativeStack()}, {"python", PythonStack()}}; }

}  // namespace watch
