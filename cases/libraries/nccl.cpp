// NCCL's other ways to set up and tear down, and more than one rank.
#include "rows/nccl.h"

#include <vector>

#include "../holding.h"

namespace {

ncclComm_t NewCommunicator() { return static_cast<ncclComm_t>(NewUsedHandle(Nccl())); }

inline Need NewerNccl() { return {"unbuilt", "a build with NCCL 2.19 or newer"}; }

struct Step {
  const char* name;
  // Sets up, calls hold.On(), and makes the call.
  void (*take)(Hold& hold, cudaStream_t unrelated);
  Needs needs = NcclOnThisNode();
};

std::vector<Step> Steps() {
  // clang-format off
  return {
      {"ncclGetUniqueId",
       [](Hold& hold, cudaStream_t unrelated) {
         ncclUniqueId id{};
         hold.On(unrelated);
         REQUIRE_OK(Named(ncclGetUniqueId(&id)));
       }},
      {"ncclCommAbort",
       [](Hold& hold, cudaStream_t unrelated) {
         ncclComm_t communicator = NewCommunicator();
         hold.On(unrelated);
         REQUIRE_OK(Named(ncclCommAbort(communicator)));
       }},
#if NCCL_VERSION_CODE >= 21900
      {"ncclCommSplit",
       [](Hold& hold, cudaStream_t unrelated) {
         static ncclComm_t whole = NewCommunicator();
         ncclComm_t part = nullptr;
         hold.On(unrelated);
         REQUIRE_OK(Named(ncclCommSplit(whole, 0, 0, &part, nullptr)));
       }},
      {"ncclCommFinalize",
       [](Hold& hold, cudaStream_t unrelated) {
         ncclComm_t communicator = NewCommunicator();
         hold.On(unrelated);
         REQUIRE_OK(Named(ncclCommFinalize(communicator)));
       }},
      {"ncclMemAlloc",
       [](Hold& hold, cudaStream_t unrelated) {
         void* memory = nullptr;
         hold.On(unrelated);
         REQUIRE_OK(Named(ncclMemAlloc(&memory, kSmall)));
       }},
      {"ncclMemFree",
       [](Hold& hold, cudaStream_t unrelated) {
         void* memory = nullptr;
         REQUIRE_OK(Named(ncclMemAlloc(&memory, kSmall)));
         hold.On(unrelated);
         REQUIRE_OK(Named(ncclMemFree(memory)));
       }},
#else
      {"ncclCommSplit", nullptr, {NewerNccl()}},
      {"ncclCommFinalize", nullptr, {NewerNccl()}},
      {"ncclMemAlloc", nullptr, {NewerNccl()}},
      {"ncclMemFree", nullptr, {NewerNccl()}},
#endif
  };
  // clang-format on
}

struct Ranks {
  const char* name;
  int count;
  Needs needs;
};

std::vector<Ranks> OneRankAndTwo() {
  std::vector<Ranks> rows = {{"one_rank", 1, NcclOnThisNode()}, {"two_ranks", 2, NcclOnThisNode()}};
  rows.back().needs.push_back(Gpus(2));
  return rows;
}

}  // namespace

// ncclCommAbort waits for the whole device, and NCCL's other calls here do not. If another
// communicator's collective is waiting for this rank meanwhile, the job hangs.
// Rests on: waits for an unrelated stream = false;
// [ncclCommAbort] waits for an unrelated stream = true
PROBE_TABLE(libraries, NcclWaitsForTheDevice, Steps(), Gpus(1), Loads("nccl"), Full(), Alone(),
            UsualQueues(), UsualLaunches(), Symptom("A call waits for running work")) {
  const auto unrelated = NewStream(cudaStreamNonBlocking);
  NewCommunicator();

  Observe("waits for an unrelated stream", Waits([&](Hold& hold) { row.take(hold, unrelated); }));
}

// An all-reduce leaves the sum of all ranks' values on each of their GPUs.
PROBE_TABLE(libraries, AllReduceSums, OneRankAndTwo(), Gpus(1), Loads("nccl"), Full(),
            Symptom("Data between GPUs is lost or corrupt")) {
  std::vector<ncclComm_t> ranks(row.count);
  std::vector<int*> words;
  int sum = 0;
  for (int rank = 0; rank < row.count; ++rank) {
    UseDevice(rank);
    words.push_back(NewOperand().Release());
    WriteInt(words[rank] + 1, 1000 + rank);
    REQUIRE_OK(cudaDeviceSynchronize());
    sum += 1000 + rank;
  }
  REQUIRE_OK(Named(ncclCommInitAll(ranks.data(), row.count, nullptr)));

  REQUIRE_OK(Named(ncclGroupStart()));
  for (int rank = 0; rank < row.count; ++rank) {
    REQUIRE_OK(Named(
        ncclAllReduce(words[rank] + 1, words[rank], 1, ncclInt, ncclSum, ranks[rank], nullptr)));
  }
  REQUIRE_OK(Named(ncclGroupEnd()));

  for (int rank = 0; rank < row.count; ++rank) {
    UseDevice(rank);
    REQUIRE_OK(cudaDeviceSynchronize());
    EXPECT_DATA_OF("the sum on GPU " + std::to_string(rank), ReadInt(words[rank]), sum);
  }
}
