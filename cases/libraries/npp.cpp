// NPP has no handle. Its state is a stream context, which the program fills in by hand.
#include <npps.h>

#include <ostream>

#include "evidence.h"

// NPP has no call for this. These are the statuses that a simple call is likely to give.
static void PrintTo(NppStatus status, std::ostream* out) {
#define NAME(code) \
  case code:       \
    *out << #code; \
    return
  switch (status) {
    NAME(NPP_SUCCESS);
    NAME(NPP_ERROR);
    NAME(NPP_CUDA_KERNEL_EXECUTION_ERROR);
    NAME(NPP_MEMSET_ERROR);
    NAME(NPP_NOT_SUFFICIENT_COMPUTE_CAPABILITY);
    NAME(NPP_NULL_POINTER_ERROR);
    NAME(NPP_SIZE_ERROR);
    default:
      *out << "NPP status " << static_cast<int>(status);
  }
#undef NAME
}

namespace {

// Every field but the stream's flags.
NppStreamContext DescribeDevice(cudaStream_t stream) {
  NppStreamContext context{};
  context.hStream = stream;
  context.nCudaDeviceId = CurrentDevice();
  cudaDeviceProp properties{};
  REQUIRE_OK(cudaGetDeviceProperties(&properties, context.nCudaDeviceId));
  context.nMultiProcessorCount = properties.multiProcessorCount;
  context.nMaxThreadsPerMultiProcessor = properties.maxThreadsPerMultiProcessor;
  context.nMaxThreadsPerBlock = properties.maxThreadsPerBlock;
  context.nSharedMemPerBlock = properties.sharedMemPerBlock;
  context.nCudaDevAttrComputeCapabilityMajor = properties.major;
  context.nCudaDevAttrComputeCapabilityMinor = properties.minor;
  return context;
}

NppStreamContext StreamContextOf(cudaStream_t stream) {
  NppStreamContext context = DescribeDevice(stream);
  REQUIRE_OK(cudaStreamGetFlags(stream, &context.nStreamFlags));
  return context;
}

}  // namespace

// NPP's work goes to the stream in its stream context, so a stream context that was filled
// beforehand lets the work be captured.
// Rests on: end capture = cudaSuccess; ran before the graph = false; ran with the graph = true
PROBE(libraries, StreamOfNppWork, Gpus(1), Loads("nppc")) {
  const auto stream = NewStream(cudaStreamNonBlocking);
  const auto operand = NewOperand();
  const NppStreamContext context = StreamContextOf(stream);
  REQUIRE_OK(nppsSet_32s_Ctx(1, operand, 1, context));
  REQUIRE(WorkRan(operand));
  Rewind(operand);
  REQUIRE_OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));

  Observe("work", nppsSet_32s_Ctx(1, operand, 1, context));

  cudaGraph_t graph = nullptr;
  if (Observe("end capture", cudaStreamEndCapture(stream, &graph)) == cudaSuccess) {
    Observe("ran before the graph", WorkRan(operand));
    Replay(graph, stream);
    Observe("ran with the graph", WorkRan(operand));
  }
}

// Filling NPP's stream context during a capture on that stream breaks the capture, because
// cudaStreamGetFlags is refused. The queries of the device do no harm.
// Rests on: capture after the device queries = cudaStreamCaptureStatusActive;
// stream flags = cudaErrorStreamCaptureUnsupported; end capture = cudaErrorStreamCaptureInvalidated
PROBE(libraries, FillingNppStreamContextDuringCapture, Gpus(1), Loads("nppc")) {
  const auto stream = NewStream(cudaStreamNonBlocking);
  StreamContextOf(stream);
  REQUIRE_OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));

  NppStreamContext context = DescribeDevice(stream);
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  REQUIRE_OK(cudaStreamIsCapturing(stream, &status));
  Observe("capture after the device queries", status);
  Observe("stream flags", cudaStreamGetFlags(stream, &context.nStreamFlags));

  cudaGraph_t graph = nullptr;
  Observe("end capture", cudaStreamEndCapture(stream, &graph));
}

// NPP's stream context for the default stream still works after a reset, as it holds nothing that a
// reset destroys.
// Rests on: work = NPP_SUCCESS; the work ran = true
PROBE(libraries, NppStreamContextAfterReset, Gpus(1), Loads("nppc"),
      Symptom("A handle outlives a reset")) {
  int* control = NewOperand().Release();
  const NppStreamContext context = StreamContextOf(nullptr);
  REQUIRE_OK(nppsSet_32s_Ctx(1, control, 1, context));
  REQUIRE(WorkRan(control));
  REQUIRE_OK(cudaDeviceReset());
  const auto operand = NewOperand();

  Observe("work", nppsSet_32s_Ctx(1, operand, 1, context));

  Observe("the work ran", WorkRan(operand));
}
