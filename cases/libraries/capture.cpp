// What a library's handle does to a capture in global mode, which is the strictest.
#include <functional>

#include "devstate/ranges.h"
#include "library.h"

namespace {

void DuringCapture(cudaStream_t stream, const std::function<void()>& step) {
  REQUIRE_OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  step();
  cudaGraph_t graph = nullptr;
  Observe("end capture", cudaStreamEndCapture(stream, &graph));
}

}  // namespace

// Creating a handle during a capture in global mode fails and breaks the capture, except for
// cuBLASLt, NVRTC and nvJitLink. A handle that is created lazily may be created just then.
// Rests on: end capture = cudaErrorStreamCaptureInvalidated;
// [cublasLt, nvrtc, nvJitLink] end capture = cudaSuccess
PROBE_TABLE(libraries, CreatingAHandleDuringCapture, Linked(), Gpus(1), Full(),
            DependsOn("loading"), Symptom("A call breaks a stream capture")) {
  const auto stream = NewStream(cudaStreamNonBlocking);
  Handle handle = nullptr;

  DuringCapture(stream, [&] { Observe("create", row.create(&handle)); });
}

// The very first work of a handle can be captured, if the handle was created before the capture.
// The exception is cuRAND, which allocates then and breaks the capture.
// Rests on: end capture = cudaSuccess; [curand] end capture = cudaErrorStreamCaptureInvalidated;
// [curand] work = CURAND_STATUS_ALLOCATION_FAILED
PROBE_TABLE(libraries, FirstCallDuringCapture, Linked(), Gpus(1), Full(), DependsOn("loading"),
            Symptom("A call breaks a stream capture")) {
  const auto stream = NewStream(cudaStreamNonBlocking);
  const auto operand = NewOperand();
  Handle handle = NewHandle(row);

  DuringCapture(stream, [&] { Observe("work", row.work(handle, stream, operand)); });
}

// Destroying a handle during a capture in global mode breaks the capture, except for cuSPARSE,
// NVRTC and nvJitLink. Most still report success, and a garbage collector may do so at any time.
// Rests on: end capture = cudaErrorStreamCaptureInvalidated;
// [cusparse, nvrtc, nvJitLink] end capture = cudaSuccess
PROBE_TABLE(libraries, DestroyingAHandleDuringCapture, Linked(), Gpus(1), Full(),
            Symptom("A call breaks a stream capture")) {
  const auto stream = NewStream(cudaStreamNonBlocking);
  Handle handle = NewUsedHandle(row);

  DuringCapture(stream, [&] { Observe("destroy", row.destroy(handle)); });
}
