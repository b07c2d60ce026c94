// nvJitLink's handle is a linker, and its work is to link one unit of PTX.
#pragma once

#include <nvJitLink.h>

#include "../compiling.h"
#include "devstate/sharing.h"

namespace devstate {

inline Status Named(nvJitLinkResult status) {
  switch (status) {
    NAMED_CASE(NVJITLINK_SUCCESS);
    NAMED_CASE(NVJITLINK_ERROR_UNRECOGNIZED_OPTION);
    NAMED_CASE(NVJITLINK_ERROR_INVALID_INPUT);
    NAMED_CASE(NVJITLINK_ERROR_PTX_COMPILE);
    NAMED_CASE(NVJITLINK_ERROR_NVVM_COMPILE);
    NAMED_CASE(NVJITLINK_ERROR_INTERNAL);
    default:
      return {status, "nvJitLink status " + std::to_string(status)};
  }
}

inline Status CreateLinker(Handle* handle) {
  const std::string target = "-arch=" + TargetName();
  const char* options[] = {target.c_str()};
  return Named(nvJitLinkCreate(reinterpret_cast<nvJitLinkHandle*>(handle), 1, options));
}

inline Status LinkPtx(Handle handle, cudaStream_t /*none*/, int* /*none*/) {
  const char ptx[] = R"(.version 7.0
.target sm_70
.address_size 64
.visible .entry Clear(.param .u64 word) {
  .reg .b64 place;
  ld.param.u64 place, [word];
  st.u32 [place], 0;
  ret;
})";
  auto* const linker = static_cast<nvJitLinkHandle>(handle);
  const nvJitLinkResult status =
      nvJitLinkAddData(linker, NVJITLINK_INPUT_PTX, ptx, sizeof ptx, "unit");
  return Named(status != NVJITLINK_SUCCESS ? status : nvJitLinkComplete(linker));
}

inline std::vector<char> LinkedCubin(nvJitLinkHandle linker) {
  std::size_t bytes = 0;
  REQUIRE_OK(Named(nvJitLinkGetLinkedCubinSize(linker, &bytes)));
  std::vector<char> cubin(bytes);
  REQUIRE_OK(Named(nvJitLinkGetLinkedCubin(linker, cubin.data())));
  return cubin;
}

inline Library NvJitLink() {
  return {"nvJitLink",
          CreateLinker,
          LinkPtx,
          [](Handle handle) {
            auto* linker = static_cast<nvJitLinkHandle>(handle);
            return Named(nvJitLinkDestroy(&linker));
          },
          {Loads("nvJitLink"), RealGpu(), CacheOn(), NoUsersCache()},
          [](Handle handle, int* operand) {
            RunCubin(LinkedCubin(static_cast<nvJitLinkHandle>(handle)), operand);
          }};
}

}  // namespace devstate
