// NCCL's handle is a communicator, here of one rank.
#pragma once

#include <nccl.h>

#include "../library.h"
#include "devstate/ranges.h"
#include "devstate/sharing.h"

namespace devstate {

inline Status Named(ncclResult_t status) {
  switch (status) {
    NAMED_CASE(ncclSuccess);
    NAMED_CASE(ncclUnhandledCudaError);
    NAMED_CASE(ncclSystemError);
    NAMED_CASE(ncclInternalError);
    NAMED_CASE(ncclInvalidArgument);
    NAMED_CASE(ncclInvalidUsage);
    default:
      return {status, "NCCL status " + std::to_string(status)};
  }
}

// NCCL listens on sockets. These keep it to the loopback interface, whatever a site or a job has
// set, and off the fixed port of its RAS service, which a neighbour's job may want.
inline Needs NcclOnThisNode() {
  return {Loads("nccl"),
          RealGpu(),
          NoMig(),
          Env("NCCL_SOCKET_IFNAME", "lo"),
          NoEnv("NCCL_COMM_ID"),
          Env("NCCL_NET", "Socket"),
          Env("NCCL_NET_PLUGIN", "none"),
          Env("NCCL_IB_DISABLE", "1"),
          Env("NCCL_RAS_ENABLE", "0"),
          NoEnv("NCCL_COMM_BLOCKING")};
}

inline Status JoinAlone(Handle* handle) {
  ncclUniqueId id{};
  const ncclResult_t status = ncclGetUniqueId(&id);
  return Named(status != ncclSuccess
                   ? status
                   : ncclCommInitRank(reinterpret_cast<ncclComm_t*>(handle), 1, id, 0));
}

inline Library Nccl() {
  return {"nccl", JoinAlone,
          [](Handle handle, cudaStream_t stream, int* operand) {
            return Named(ncclAllReduce(operand + kZeros, operand, 1, ncclInt, ncclSum,
                                       static_cast<ncclComm_t>(handle), stream));
          },
          [](Handle handle) { return Named(ncclCommDestroy(static_cast<ncclComm_t>(handle))); },
          NcclOnThisNode()};
}

}  // namespace devstate
