// The ways to hand PTX to the driver, with the JIT cache off, or on in a folder of the case's own.
#pragma once

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "devstate/sharing.h"
#include "program.h"

namespace devstate {

namespace fs = std::filesystem;

// A temporary folder for this process and its forked children, which goes when the process exits.
inline const fs::path& Scratch() {
  static fs::path folder;
  if (folder.empty()) {
    std::string name = fs::temp_directory_path() / "devstate-jit-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) {
      NotRun("needs a temporary folder");
    }
    folder = name;
    std::atexit([] {
      std::error_code ignored;
      fs::remove_all(folder, ignored);
    });
  }
  return folder;
}

inline fs::path CacheFolder() { return Scratch() / "cache"; }

// The compiled programs in the cache, which also has an index.
inline std::vector<fs::path> CacheEntries() {
  std::vector<fs::path> entries;
  std::error_code absent;
  for (const auto& entry : fs::recursive_directory_iterator(CacheFolder(), absent)) {
    if (entry.is_regular_file() && entry.path().filename() != "index") {
      entries.push_back(entry.path());
    }
  }
  return entries;
}

inline Need CacheOff() { return Env("CUDA_CACHE_DISABLE", "1"); }

// A case with the cache on declares all three. Until StartCompiler(), the cache has no place.
inline Need CacheOn() { return Env("CUDA_CACHE_DISABLE", "0"); }
inline Need NoUsersCache() { return Env("CUDA_CACHE_PATH", "/dev/null"); }
inline Need UsualCacheSize() { return NoEnv("CUDA_CACHE_MAXSIZE"); }

// Each row twice: as NAME with the cache off, and as NAME_cached.
template <class Row>
std::vector<Row> CacheOffAndOn(const std::vector<Row>& rows) {
  std::vector<Row> both;
  for (const bool is_on : {false, true}) {
    for (Row row : rows) {
      const Needs cache =
          is_on ? Needs{CacheOn(), NoUsersCache(), UsualCacheSize()} : Needs{CacheOff()};
      row.name += is_on ? "_cached" : "";
      row.needs.insert(row.needs.end(), cache.begin(), cache.end());
      both.push_back(row);
    }
  }
  return both;
}

// Device 0's, such as 90.
inline unsigned Architecture() {
  int major = 0;
  int minor = 0;
  REQUIRE_OK(cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, Device()));
  REQUIRE_OK(cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, Device()));
  return 10 * major + minor;
}

// Makes the primary context current. The driver reads the cache's place as it starts, so a case
// calls this first.
inline void StartCompiler() {
  REQUIRE(setenv("CUDA_CACHE_PATH", CacheFolder().c_str(), 1) == 0);
  UsePrimary();
  static bool has_compiler = false;
  if (!has_compiler) {
    const std::string ptx = std::string(kPtxHead) + ".visible .entry Nothing() { ret; }\n";
    CUmodule module = nullptr;
    const CUresult loading_ptx = cuModuleLoadData(&module, ptx.c_str());
    if (loading_ptx == CUDA_ERROR_JIT_COMPILER_NOT_FOUND ||
        loading_ptx == CUDA_ERROR_JIT_COMPILATION_DISABLED) {
      NotRun("needs the driver's PTX compiler");
    }
    REQUIRE_OK(loading_ptx);
    has_compiler = true;
  }
}

inline std::string FileWith(const std::string& ptx) {
  static int files = 0;
  const fs::path path = Scratch() / (std::to_string(++files) + ".ptx");
  REQUIRE((std::ofstream(path) << ptx << std::flush).good());
  return path;
}

// JIT options, some of which the driver writes to.
struct Options {
  std::vector<CUjit_option> names;
  std::vector<void*> values;

  unsigned Count() const { return names.size(); }
};

// Each way gives the first error, or else the kernel. What it loads stays until the process ends.
using Load = CUresult (*)(CUfunction* kernel, const Program& program, Options& options);

inline CUresult KernelIn(CUresult loading, const CUmodule& module, CUfunction* kernel) {
  return loading != CUDA_SUCCESS ? loading : cuModuleGetFunction(kernel, module, "Compute");
}

inline CUresult ModuleFromFile(CUfunction* kernel, const Program& program, Options& /*none*/) {
  CUmodule module = nullptr;
  return KernelIn(cuModuleLoad(&module, FileWith(program.Whole()).c_str()), module, kernel);
}

inline CUresult ModuleFromData(CUfunction* kernel, const Program& program, Options& /*none*/) {
  CUmodule module = nullptr;
  return KernelIn(cuModuleLoadData(&module, program.Whole().c_str()), module, kernel);
}

inline CUresult ModuleWithOptions(CUfunction* kernel, const Program& program, Options& options) {
  CUmodule module = nullptr;
  return KernelIn(cuModuleLoadDataEx(&module, program.Whole().c_str(), options.Count(),
                                     options.names.data(), options.values.data()),
                  module, kernel);
}

#if CUDA_VERSION >= 12000
inline CUresult KernelIn(CUresult loading, const CUlibrary& library, CUfunction* kernel) {
  CUmodule module = nullptr;
  return KernelIn(loading != CUDA_SUCCESS ? loading : cuLibraryGetModule(&module, library), module,
                  kernel);
}

inline CUresult LibraryFromData(CUfunction* kernel, const Program& program, Options& options) {
  CUlibrary library = nullptr;
  return KernelIn(cuLibraryLoadData(&library, program.Whole().c_str(), options.names.data(),
                                    options.values.data(), options.Count(), nullptr, nullptr, 0),
                  library, kernel);
}

inline CUresult LibraryFromFile(CUfunction* kernel, const Program& program, Options& /*none*/) {
  CUlibrary library = nullptr;
  return KernelIn(cuLibraryLoadFromFile(&library, FileWith(program.Whole()).c_str(), nullptr,
                                        nullptr, 0, nullptr, nullptr, 0),
                  library, kernel);
}
#endif

// Links the units, each of which `add` gives to the linker, and loads the result.
template <class Add>
CUresult Link(CUmodule* module, const std::vector<std::string>& units, Options& options, Add add) {
  CUlinkState linker = nullptr;
  CUresult status =
      cuLinkCreate(options.Count(), options.names.data(), options.values.data(), &linker);
  if (status != CUDA_SUCCESS) {
    return status;
  }
  for (const std::string& unit : units) {
    status = status != CUDA_SUCCESS ? status : add(linker, unit);
  }
  void* cubin = nullptr;
  std::size_t bytes = 0;
  status = status != CUDA_SUCCESS ? status : cuLinkComplete(linker, &cubin, &bytes);
  status = status != CUDA_SUCCESS ? status : cuModuleLoadData(module, cubin);
  REQUIRE_OK(cuLinkDestroy(linker));
  return status;
}

inline CUresult AddPtx(CUlinkState linker, std::string ptx) {
  return cuLinkAddData(linker, CU_JIT_INPUT_PTX, ptx.data(), ptx.size() + 1, "unit", 0, nullptr,
                       nullptr);
}

inline CUresult AddPtxFile(CUlinkState linker, const std::string& ptx) {
  return cuLinkAddFile(linker, CU_JIT_INPUT_PTX, FileWith(ptx).c_str(), 0, nullptr, nullptr);
}

inline CUresult LinkedFromData(CUfunction* kernel, const Program& program, Options& options) {
  CUmodule module = nullptr;
  return KernelIn(Link(&module, program.Units(), options, AddPtx), module, kernel);
}

inline CUresult LinkedFromFiles(CUfunction* kernel, const Program& program, Options& options) {
  CUmodule module = nullptr;
  return KernelIn(Link(&module, program.Units(), options, AddPtxFile), module, kernel);
}

}  // namespace devstate
