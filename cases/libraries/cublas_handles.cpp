// What a cuBLAS handle is tied to.
#include "blas.h"
#include "devstate/ranges.h"
#include "devstate/sharing.h"

namespace {

cudaStream_t StreamOf(cublasHandle_t handle) {
  cudaStream_t stream = cudaStreamPerThread;
  REQUIRE_OK(cublasGetStream(handle, &stream));
  return stream;
}

}  // namespace

// A handle belongs to the device that was current when it was created, and works there.
PROBE(libraries, HandleBindsToTheCurrentDevice, Gpus(2), Loads("cublas"),
      Documented("cuBLAS manual: cublasCreate")) {
  UseDevice(1);
  const auto operand = NewOperand();

  const auto handle = NewBlasHandle();

  EXPECT_OK(Halve(handle, operand));
  REQUIRE_OK(cudaDeviceSynchronize());
  EXPECT_DATA(ReadInt(operand), kHalved);
  Observe("device 0 has a context", IsPrimaryActive(0));
}

// cuBLAS does not notice when a handle is used with another context current on the same GPU, and
// the work runs. A handle is meant to be tied to the context in which it was created, and a cached
// one meets this after a change of device.
// Rests on: work = CUBLAS_STATUS_SUCCESS; the work ran = true
PROBE(libraries, HandleUnderAnotherContext, Gpus(1), Loads("cublas"), Faults(), SecondContext(),
      DependsOn("loading"), Undefined("cuBLAS manual: cuBLAS Context")) {
  int* control = NewOperand().Release();
  cublasHandle_t handle = NewBlasHandle().Release();
  REQUIRE_OK(Halve(handle, control));
  REQUIRE(WorkRan(control));
  const auto other = NewContext();
  const auto operand = NewOperand();

  Observe("work", Halve(handle, operand));

  Observe("the other context is still current", CurrentContext() == other.get());
  if (Observe("synchronize", cudaDeviceSynchronize()) == cudaSuccess) {
    Observe("the work ran", WorkRan(operand));
  }
}

// It is not known whether cuBLAS notices a handle that is used while another GPU is current, on
// memory of that GPU.
PROBE(libraries, HandleUnderAnotherDevice, Gpus(2), Loads("cublas"), Faults(), RealGpu(),
      DependsOn("loading"), Undefined("cuBLAS manual: cuBLAS Context")) {
  UseDevice(0);
  int* control = NewOperand().Release();
  cublasHandle_t handle = NewBlasHandle().Release();
  REQUIRE_OK(Halve(handle, control));
  REQUIRE(WorkRan(control));
  UseDevice(1);
  int* operand = NewOperand().Release();

  Observe("work", Halve(handle, operand));

  Observe("current device", CurrentDevice());
  if (Observe("synchronize", cudaDeviceSynchronize()) == cudaSuccess) {
    Observe("the work ran", WorkRan(operand));
  }
}

// Handles in two threads are configured apart: a new one starts on the default stream whatever
// another was given, and what it is given leaves the other as it was.
PROBE(libraries, HandlesInTwoThreadsAreIndependent, Gpus(1), Loads("cublas"),
      Documented("cuBLAS manual: cublasCreate, cublasSetStream")) {
  const auto my_stream = NewStream();
  const auto mine = NewBlasHandle();
  REQUIRE_OK(cublasSetStream(mine, my_stream));

  OnNewThread([&] {
    const auto their_stream = NewStream();
    const auto theirs = NewBlasHandle();
    EXPECT_TRUE(StreamOf(theirs) == nullptr);
    REQUIRE_OK(cublasSetStream(theirs, their_stream));
    EXPECT_TRUE(StreamOf(theirs) == their_stream.get());
    EXPECT_TRUE(StreamOf(mine) == my_stream.get());
  });
}

// Destroying a handle waits for the whole device, even for a stream that the handle never used. So
// a thread that ends, and takes its handle down, waits for the work of all the others.
PROBE(libraries, DestroyingAHandleWaitsForTheDevice, Gpus(1), Loads("cublas"),
      NoEnv("CUDA_LAUNCH_BLOCKING"), Documented("cuBLAS manual: cublasDestroy")) {
  const auto unrelated = NewStream(cudaStreamNonBlocking);
  cublasHandle_t handle = NewBlasHandle().Release();
  REQUIRE_OK(Launch(Spin, {unrelated}, 200));

  REQUIRE_OK(cublasDestroy(handle));

  EXPECT_OK(cudaStreamQuery(unrelated));
}
