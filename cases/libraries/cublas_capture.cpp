// A cuBLAS handle that is created during a capture, against one created before it.
#include "blas.h"
#include "devstate/ranges.h"

namespace {

struct Mode {
  const char* name;
  cudaStreamCaptureMode mode;
};

constexpr Mode kModes[] = {{"global", cudaStreamCaptureModeGlobal},
                           {"thread_local", cudaStreamCaptureModeThreadLocal},
                           {"relaxed", cudaStreamCaptureModeRelaxed}};

}  // namespace

// cublasCreate during a capture fails and breaks the capture, unless that is in relaxed mode. A
// handle that is created lazily may be created just then.
// Rests on: create = CUBLAS_STATUS_NOT_INITIALIZED; [relaxed] create = CUBLAS_STATUS_SUCCESS;
// end capture = cudaErrorStreamCaptureInvalidated; [relaxed] end capture = cudaSuccess
PROBE_TABLE(libraries, CreatingACublasHandleDuringCapture, kModes, Gpus(1), Loads("cublas"),
            DependsOn("loading"), Symptom("Creating a cuBLAS handle breaks a capture")) {
  const auto stream = NewStream(cudaStreamNonBlocking);
  REQUIRE_OK(cudaStreamBeginCapture(stream, row.mode));

  cublasHandle_t handle = nullptr;
  Observe("create", cublasCreate(&handle));

  cudaGraph_t graph = nullptr;
  Observe("end capture", cudaStreamEndCapture(stream, &graph));
}

// It is enough to create a cuBLAS handle before a capture: its very first call can be captured,
// even in the strictest mode.
// Rests on: work = CUBLAS_STATUS_SUCCESS; end capture = cudaSuccess; ran with the graph = true
PROBE(libraries, FirstCallOfAnEagerHandleDuringCapture, Gpus(1), Loads("cublas"),
      DependsOn("loading"), Symptom("Creating a cuBLAS handle breaks a capture")) {
  const auto stream = NewStream(cudaStreamNonBlocking);
  const auto operand = NewOperand();
  const auto handle = NewBlasHandle();
  REQUIRE_OK(cublasSetStream(handle, stream));
  REQUIRE_OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));

  Observe("work", Halve(handle, operand));

  cudaGraph_t graph = nullptr;
  if (Observe("end capture", cudaStreamEndCapture(stream, &graph)) == cudaSuccess) {
    Observe("ran before the graph", WorkRan(operand));
    Replay(graph, stream);
    Observe("ran with the graph", WorkRan(operand));
  }
}
