// For the libraries that work on the device: their streams, and handles that outlive a context.
#include "devstate/poison.h"
#include "devstate/ranges.h"
#include "devstate/sharing.h"
#include "library.h"

// A library's work goes to the stream that its handle was given, or that the call names.
PROBE_TABLE(libraries, WorkGoesToTheHandlesStream, Linked(), Gpus(1), SharesContext(),
            Documented("the libraries' manuals: cublasSetStream, cublasLtMatmul, "
                       "cusolverDnSetStream, cusparseSetStream, cudnnSetStream, curandSetStream, "
                       "ncclAllReduce")) {
  const auto stream = NewStream(cudaStreamNonBlocking);
  const auto operand = NewOperand();
  Handle handle = NewUsedHandle(row, stream);

  cudaGraph_t graph = nullptr;
  REQUIRE_OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
  REQUIRE_OK(row.work(handle, stream, operand));
  REQUIRE_OK(cudaStreamEndCapture(stream, &graph));

  EXPECT_FALSE(WorkRan(operand));
  Replay(graph, stream);
  EXPECT_TRUE(WorkRan(operand));
}

// A stream is still usable once a library handle that worked on it is destroyed. A program lends
// one stream to all its handles, and may itself have borrowed it.
// Rests on: launch = cudaSuccess; the kernel ran = true
PROBE_TABLE(libraries, StreamAfterDestroyingItsHandle, Linked(), Gpus(1), SharesContext()) {
  const auto stream = NewStream();
  const auto operand = NewOperand();
  Handle handle = NewUsedHandle(row, stream);

  REQUIRE_OK(row.destroy(handle));

  Observe("launch", Launch(Store, {stream}, operand.get(), 1));
  Observe("synchronize", cudaStreamSynchronize(stream));
  Observe("the kernel ran", ReadInt(operand) == 1);
}

// No library notices a handle from before a reset, and this small piece of work still runs. That is
// luck, as a reset destroys what a handle holds on the device.
// Rests on: synchronize = cudaSuccess; the work ran = true
PROBE_TABLE(libraries, HandleAfterReset, Linked(), Gpus(1), Faults(), DependsOn("blocking"),
            DependsOn("loading"), DependsOn("addressing"),
            Undefined("cuda_runtime_api.h: cudaDeviceReset"),
            Symptom("A handle outlives a reset")) {
  Handle handle = NewUsedHandle(row);
  PoisonFreedMemory();
  REQUIRE_OK(cudaDeviceReset());
  const auto operand = NewOperand();

  Observe("work", row.work(handle, nullptr, operand));

  if (Observe("synchronize", cudaDeviceSynchronize()) == cudaSuccess) {
    Observe("the work ran", WorkRan(operand));
  }
}
