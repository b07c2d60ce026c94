// The executable and the libraries that the process has loaded.
#pragma once

#include <link.h>

#include <string>
#include <vector>

namespace watch {

struct Module {
  // Empty for the executable.
  std::string path;
  // Its pointers hold only while the module stays loaded.
  dl_phdr_info layout;
};

std::vector<Module> LoadedModules();

// The first segment of this type, or with `inside` the one that holds that address. May be null.
const Elf64_Phdr* Segment(const dl_phdr_info& module, Elf64_Word type, Elf64_Addr inside = 0);

}  // namespace watch
