// NVRTC's handle is a program, and its work is to compile that.
#pragma once

#include <nvrtc.h>

#include "../compiling.h"
#include "devstate/sharing.h"

namespace devstate {

inline Status Named(nvrtcResult status) { return {status, nvrtcGetErrorString(status)}; }

inline Status CreateProgram(Handle* handle) {
  const char* source = R"(extern "C" __global__ void Clear(int* word) { *word = 0; })";
  return Named(nvrtcCreateProgram(reinterpret_cast<nvrtcProgram*>(handle), source, nullptr, 0,
                                  nullptr, nullptr));
}

inline Status CompileProgram(Handle handle, cudaStream_t /*none*/, int* /*none*/) {
  const std::string target = "-arch=" + TargetName();
  const char* options[] = {target.c_str()};
  return Named(nvrtcCompileProgram(static_cast<nvrtcProgram>(handle), 1, options));
}

inline void RunCompiled(Handle handle, int* operand) {
  std::size_t bytes = 0;
  REQUIRE_OK(Named(nvrtcGetCUBINSize(static_cast<nvrtcProgram>(handle), &bytes)));
  std::vector<char> cubin(bytes);
  REQUIRE_OK(Named(nvrtcGetCUBIN(static_cast<nvrtcProgram>(handle), cubin.data())));
  RunCubin(cubin, operand);
}

inline Library Nvrtc() {
  return {"nvrtc",
          CreateProgram,
          CompileProgram,
          [](Handle handle) {
            auto* program = static_cast<nvrtcProgram>(handle);
            return Named(nvrtcDestroyProgram(&program));
          },
          {Loads("nvrtc"), RealGpu(), CacheOn(), NoUsersCache()},
          RunCompiled};
}

}  // namespace devstate
