#include "imports.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include "modules.h"

namespace watch {
namespace {

using StandIns = std::map<std::string, void*>;

void Overwrite(const dl_phdr_info& module, Elf64_Addr slot, void* function) {
  const auto size = static_cast<Elf64_Addr>(getpagesize());
  void* page = reinterpret_cast<void*>(slot / size * size);
  // The loader protects the pages that lie wholly before this segment's end.
  const bool is_protected = Segment(module, PT_GNU_RELRO, slot / size * size + size - 1) != nullptr;
  const Elf64_Phdr* home = Segment(module, PT_LOAD, slot);
  if (home == nullptr || (home->p_flags & PF_W) == 0 ||
      (is_protected && mprotect(page, size, PROT_READ | PROT_WRITE) != 0)) {
    return;
  }
  *reinterpret_cast<void**>(slot) = function;
  if (is_protected) {
    mprotect(page, size, PROT_READ);
  }
}

void RebindModule(const dl_phdr_info& module, const StandIns& stand_ins) {
  const Elf64_Phdr* segment = Segment(module, PT_DYNAMIC);
  if (segment == nullptr || Segment(module, PT_LOAD, reinterpret_cast<Elf64_Addr>(RebindModule))) {
    return;
  }
  std::map<Elf64_Sxword, Elf64_Xword> dynamic;
  for (const auto* entry = reinterpret_cast<const Elf64_Dyn*>(module.dlpi_addr + segment->p_vaddr);
       entry->d_tag != DT_NULL; ++entry) {
    dynamic[entry->d_tag] = entry->d_un.d_val;
  }
  // The loader has made these addresses absolute, unless their segment is read-only.
  const Elf64_Addr base = dynamic[DT_SYMTAB] < module.dlpi_addr ? module.dlpi_addr : 0;
  const auto* symbols = reinterpret_cast<const Elf64_Sym*>(base + dynamic[DT_SYMTAB]);
  const auto* names = reinterpret_cast<const char*>(base + dynamic[DT_STRTAB]);
  // The second table serves code that is built without a PLT. It begins with a long run of
  // relocations that name no symbol.
  for (const auto& [table, bytes] : {std::pair{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}}) {
    const auto* relocations = reinterpret_cast<const Elf64_Rela*>(base + dynamic[table]);
    const std::size_t count = dynamic[bytes] / sizeof(Elf64_Rela);
    for (std::size_t i = table == DT_RELA ? dynamic[DT_RELACOUNT] : 0; i < count; ++i) {
      const Elf64_Sym& symbol = symbols[ELF64_R_SYM(relocations[i].r_info)];
      if (symbol.st_shndx != SHN_UNDEF || ELF64_ST_TYPE(symbol.st_info) != STT_FUNC ||
          names[symbol.st_name] == '_') {
        continue;
      }
      if (const auto found = stand_ins.find(names + symbol.st_name); found != stand_ins.end()) {
        Overwrite(module, module.dlpi_addr + relocations[i].r_offset, found->second);
      }
    }
  }
}

}  // namespace

void RebindImports(const StandIns& stand_ins) {
  for (const auto& [name, module] : LoadedModules()) {
    // This waits for a thread that is still loading the module, and keeps it from being unloaded.
    if (void* held = dlopen(name.empty() ? nullptr : name.c_str(), RTLD_LAZY | RTLD_NOLOAD)) {
      link_map* loaded = nullptr;
      if (dlinfo(held, RTLD_DI_LINKMAP, static_cast<void*>(&loaded)) == 0 &&
          loaded->l_addr == module.dlpi_addr) {
        RebindModule(module, stand_ins);
      }
      dlclose(held);
    }
  }
}

}  // namespace watch
