#include "modules.h"

namespace watch {

std::vector<Module> LoadedModules() {
  std::vector<Module> modules;
  const auto add = [](dl_phdr_info* module, std::size_t /*size*/, void* all) {
    static_cast<std::vector<Module>*>(all)->push_back({module->dlpi_name, *module});
    return 0;
  };
  dl_iterate_phdr(add, &modules);
  return modules;
}

const Elf64_Phdr* Segment(const dl_phdr_info& module, Elf64_Word type, Elf64_Addr inside) {
  for (int i = 0; i < module.dlpi_phnum; ++i) {
    const Elf64_Phdr& segment = module.dlpi_phdr[i];
    const bool holds = inside == 0 || inside - module.dlpi_addr - segment.p_vaddr < segment.p_memsz;
    if (segment.p_type == type && holds) {
      return &segment;
    }
  }
  return nullptr;
}

}  // namespace watch
