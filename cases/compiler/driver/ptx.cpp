// The driver's PTX compiler and linker, through each way of loading and with each option.
#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

#include "../loading.h"

namespace {

bool IsCacheOn() { return std::strcmp(std::getenv("CUDA_CACHE_DISABLE"), "0") == 0; }

struct Way {
  std::string name;
  Load load;
  // Of two ways that differ only in reading a file, one is tried with each option.
  bool takes_options = false;
  Needs needs;
};

std::vector<Way> Ways() {
  return {
    {"cuModuleLoad", ModuleFromFile}, {"cuModuleLoadData", ModuleFromData},
        {"cuModuleLoadDataEx", ModuleWithOptions, true}, {"cuLinkAddData", LinkedFromData, true},
        {"cuLinkAddFile", LinkedFromFiles},
#if CUDA_VERSION >= 12000
        {"cuLibraryLoadData", LibraryFromData, true, {Since(12, 0)}},
        {"cuLibraryLoadFromFile", LibraryFromFile, false, {Since(12, 0)}},
#else
        {"cuLibraryLoadData", nullptr, true, {NewerHeaders()}},
        {"cuLibraryLoadFromFile", nullptr, false, {NewerHeaders()}},
#endif
  };
}

struct Setting {
  // By number if it is newer than CUDA 11.8, so that any toolkit builds its row.
  int option;
  std::uintptr_t value;
};

constexpr int kPositionIndependentCode = 30;
constexpr int kMinBlocksPerSm = 31;
constexpr int kMaxThreadsPerBlock = 32;
constexpr int kOverrideDirectives = 33;
constexpr int kSplitCompile = 34;

// Stands for the GPU's own architecture.
constexpr std::uintptr_t kThisGpu = ~std::uintptr_t{0};

constexpr std::uintptr_t kMinusOneFloat = 0xBF800000;

char log_buffer[4096];
const char* kernel_names[] = {"Compute"};
const char* variable_names[] = {"factor"};

template <class T>
std::uintptr_t Address(T* pointer) {
  return reinterpret_cast<std::uintptr_t>(pointer);
}

int AttributeOf(CUfunction kernel, CUfunction_attribute attribute) {
  int value = 0;
  REQUIRE_OK(cuFuncGetAttribute(&value, attribute, kernel));
  return value;
}

bool KeepsTo32Registers(CUfunction kernel, const Options& /*options*/) {
  return AttributeOf(kernel, CU_FUNC_ATTRIBUTE_NUM_REGS) <= 32;
}

bool KeepsTo128Threads(CUfunction kernel, const Options& /*options*/) {
  return AttributeOf(kernel, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK) == 128;
}

bool WritesTime(CUfunction /*kernel*/, const Options& options) {
  float milliseconds = 0;
  std::memcpy(&milliseconds, static_cast<const void*>(options.values.data()), sizeof milliseconds);
  return milliseconds >= 0;
}

bool WritesLog(CUfunction /*kernel*/, const Options& /*options*/) { return log_buffer[0] != '\0'; }

struct OptionRow {
  std::string name;
  std::vector<Setting> settings;
  // Whether the option did what it is for, where a program can tell.
  bool (*takes_effect)(CUfunction kernel, const Options& options) = nullptr;
  Needs needs;
  Load load = nullptr;
};

// cuda.h tells programs not to use CU_JIT_NEW_SM3X_OPT and CU_JIT_FAST_COMPILE.
std::vector<OptionRow> OptionRows() {
  return {
      {"MaxRegisters", {{CU_JIT_MAX_REGISTERS, 32}}, KeepsTo32Registers},
      {"ThreadsPerBlock", {{CU_JIT_THREADS_PER_BLOCK, 1024}}},
      {"WallTime", {{CU_JIT_WALL_TIME, kMinusOneFloat}}, WritesTime},
      {"VerboseLog",
       {{CU_JIT_LOG_VERBOSE, 1},
        {CU_JIT_INFO_LOG_BUFFER, Address(log_buffer)},
        {CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, sizeof log_buffer}},
       WritesLog},
      {"ErrorLog",
       {{CU_JIT_ERROR_LOG_BUFFER, Address(log_buffer)},
        {CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, sizeof log_buffer}}},
      {"Optimisation0", {{CU_JIT_OPTIMIZATION_LEVEL, 0}}},
      {"Optimisation1", {{CU_JIT_OPTIMIZATION_LEVEL, 1}}},
      {"Optimisation2", {{CU_JIT_OPTIMIZATION_LEVEL, 2}}},
      {"Optimisation3", {{CU_JIT_OPTIMIZATION_LEVEL, 3}}},
      {"Optimisation4", {{CU_JIT_OPTIMIZATION_LEVEL, 4}}},
      {"TargetFromContext", {{CU_JIT_TARGET_FROM_CUCONTEXT, 0}}},
      {"Target", {{CU_JIT_TARGET, kThisGpu}}},
      {"PreferPtx", {{CU_JIT_FALLBACK_STRATEGY, CU_PREFER_PTX}}},
      {"PreferBinary", {{CU_JIT_FALLBACK_STRATEGY, CU_PREFER_BINARY}}},
      {"DebugInfo", {{CU_JIT_GENERATE_DEBUG_INFO, 1}}},
      {"LineInfo", {{CU_JIT_GENERATE_LINE_INFO, 1}}},
      {"LoadsSkipL1", {{CU_JIT_CACHE_MODE, CU_JIT_CACHE_OPTION_CG}}},
      {"LoadsUseL1", {{CU_JIT_CACHE_MODE, CU_JIT_CACHE_OPTION_CA}}},
      {"LinkTimeOptimisation", {{CU_JIT_LTO, 1}}},
      {"FastArithmetic",
       {{CU_JIT_FTZ, 1}, {CU_JIT_PREC_DIV, 0}, {CU_JIT_PREC_SQRT, 0}, {CU_JIT_FMA, 1}}},
      {"ReferencedNames",
       {{CU_JIT_REFERENCED_KERNEL_NAMES, Address(kernel_names)},
        {CU_JIT_REFERENCED_KERNEL_COUNT, 1},
        {CU_JIT_REFERENCED_VARIABLE_NAMES, Address(variable_names)},
        {CU_JIT_REFERENCED_VARIABLE_COUNT, 1},
        {CU_JIT_OPTIMIZE_UNUSED_DEVICE_VARIABLES, 1}}},
      {"PositionIndependent", {{kPositionIndependentCode, 1}}, nullptr, {Since(12, 1)}},
      {"MaxThreadsPerBlock", {{kMaxThreadsPerBlock, 128}}, KeepsTo128Threads, {Since(12, 4)}},
      {"MinBlocksPerSm",
       {{kMaxThreadsPerBlock, 128}, {kMinBlocksPerSm, 8}},
       nullptr,
       {Since(12, 4)}},
      {"OverrideDirectives",
       {{kOverrideDirectives, 1}, {CU_JIT_MAX_REGISTERS, 32}},
       KeepsTo32Registers,
       {Since(12, 4)}},
      {"SplitCompile", {{kSplitCompile, 2}}, nullptr, {Since(13, 0)}},
  };
}

// Named as MaxRegisters_cuLinkAddData.
std::vector<OptionRow> OptionsInEachWay() {
  std::vector<OptionRow> rows;
  for (const Way& way : Ways()) {
    for (OptionRow row : way.takes_options ? OptionRows() : std::vector<OptionRow>()) {
      row.name += "_" + way.name;
      row.load = way.load;
      row.needs.insert(row.needs.end(), way.needs.begin(), way.needs.end());
      rows.push_back(row);
    }
  }
  return rows;
}

Options OptionsOf(const std::vector<Setting>& settings) {
  log_buffer[0] = '\0';
  Options options;
  for (const auto& [option, value] : settings) {
    options.names.push_back(static_cast<CUjit_option>(option));
    options.values.push_back(reinterpret_cast<void*>(value == kThisGpu ? Architecture() : value));
  }
  return options;
}

}  // namespace

// PTX computes the right result through each way of loading it, the first time and the second.
// With the JIT cache on, the first load leaves an entry there, and the second leaves no other.
// Rests on: the first load = CUDA_SUCCESS; the second load = CUDA_SUCCESS
PROBE_TABLE(compiler, Loads, CacheOffAndOn(Ways()), Gpus(1), Compute(7, 0), Full(), RealGpu(),
            Shares("compiler")) {
  StartCompiler();
  const Program program(row.name);

  for (const std::string load : {"the first load", "the second load"}) {
    const std::size_t entries = CacheEntries().size();
    CUfunction kernel = nullptr;
    Options none;
    if (Observe(load, row.load(&kernel, program, none)) == CUDA_SUCCESS) {
      program.ExpectRightResult(kernel, "the result after " + load);
    }
    Observe(load + " adds to the cache", CacheEntries().size() > entries);
  }
}

// No JIT option changes what a kernel computes, and a limit holds even if the cache has the same
// PTX without it. A module that comes from the cache gets no log, and the linker refuses a fallback
// strategy.
// Rests on: result = CUDA_SUCCESS; [Prefer*_cuLink*] result = CUDA_ERROR_INVALID_VALUE;
// [Max*, Override*] takes effect = true
PROBE_TABLE(compiler, WithOption, CacheOffAndOn(OptionsInEachWay()), Gpus(1), Compute(7, 0), Full(),
            RealGpu(), Shares("compiler")) {
  StartCompiler();
  const Program program("options");
  CUfunction kernel = nullptr;
  if (Options none; IsCacheOn()) {
    REQUIRE_OK(row.load(&kernel, program, none));
  }
  Options options = OptionsOf(row.settings);

  if (Observe("result", row.load(&kernel, program, options)) == CUDA_SUCCESS) {
    program.ExpectRightResult(kernel, "what the kernel computes");
    if (row.takes_effect != nullptr) {
      Observe("takes effect", row.takes_effect(kernel, options));
    }
  }
}
