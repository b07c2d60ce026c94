#include "layer/imports.h"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <map>

#include "events.h"

namespace layer {
namespace {

void Overwrite(Elf64_Addr slot, void* function) {
  const auto page = static_cast<Elf64_Addr>(getpagesize());
  if (mprotect(reinterpret_cast<void*>(slot / page * page), page, PROT_READ | PROT_WRITE) != 0) {
    std::perror("devstate: cannot rebind an import");
    _exit(125);
  }
  *reinterpret_cast<void**>(slot) = function;
}

// Of the maths libraries, only the calls that manage a handle are known to run none.
bool RunsKernels(const std::string& name) {
  const auto has = [&](const char* part) { return name.find(part) != std::string::npos; };
  for (const char* library : {"cublas", "cudnn", "curand", "cusolver", "cusparse", "nccl", "npp"}) {
    if (StartsWith(name, library)) {
      return !has("Create") && !has("Destroy") && !has("Get") && !has("SetStream");
    }
  }
  return (has("cu") && has("Launch")) || name == "clEnqueueNDRangeKernel";
}

}  // namespace

void Rebind(const std::function<void*(const std::string& name)>& choose) {
  const link_map& executable = *_r_debug.r_map;
  std::map<Elf64_Sxword, Elf64_Xword> dynamic;
  for (const Elf64_Dyn* entry = executable.l_ld; entry->d_tag != DT_NULL; ++entry) {
    dynamic[entry->d_tag] = entry->d_un.d_val;
  }
  const auto* symbols = reinterpret_cast<const Elf64_Sym*>(dynamic[DT_SYMTAB]);
  const auto* names = reinterpret_cast<const char*>(dynamic[DT_STRTAB]);
  // The first table serves calls, and the second the functions whose address is taken.
  for (const auto& [table, bytes] : {std::pair{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}}) {
    const auto* relocations = reinterpret_cast<const Elf64_Rela*>(dynamic[table]);
    for (std::size_t i = 0; i < dynamic[bytes] / sizeof(Elf64_Rela); ++i) {
      const Elf64_Sym& symbol = symbols[ELF64_R_SYM(relocations[i].r_info)];
      if (symbol.st_name == 0 || symbol.st_shndx != SHN_UNDEF) {
        continue;
      }
      if (void* function = choose(names + symbol.st_name)) {
        Overwrite(executable.l_addr + relocations[i].r_offset, function);
      }
    }
  }
}

bool IsRisky(const std::string& function) {
  return std::getenv("DEVSTATE_LAYER_FAULTS") == nullptr && RunsKernels(function);
}

void Refuse() {
  devstate::internal::Emit("not-run", {{"reason", "a kernel could fault: needs --allow-faults"}});
  _exit(0);
}

}  // namespace layer
