// Plans and workspaces that are kept across cudaDeviceReset.
#include "blas.h"

// A cuBLASLt plan, with the algorithm that was chosen for it, serves a new handle after a reset.
// Programs cache plans apart from handles.
// Rests on: matmul = CUBLAS_STATUS_SUCCESS; the work ran = true
PROBE(libraries, MatmulPlanAfterReset, Gpus(1), Loads("cublas"),
      Symptom("A handle outlives a reset")) {
  MatmulPlan plan;
  {
    const auto handle = NewLtHandle();
    const auto control = NewOperand();
    plan.ChooseAlgorithm(handle);
    REQUIRE_OK(plan.Run(handle, nullptr, control));
    REQUIRE(WorkRan(control));
  }
  REQUIRE_OK(cudaDeviceReset());
  const auto operand = NewOperand();
  const auto handle = NewLtHandle();

  Observe("matmul", plan.Run(handle, nullptr, operand));

  Observe("the work ran", WorkRan(operand));
}

// A reset frees a workspace that came from cudaMalloc, and cuBLAS does not notice when a new handle
// is given the stale address.
// Rests on: still allocated = false; set workspace = CUBLAS_STATUS_SUCCESS
PROBE(libraries, WorkspaceAfterReset, Gpus(1), Loads("cublas"),
      Undefined("cuda_runtime_api.h: cudaDeviceReset"), Symptom("A handle outlives a reset")) {
  constexpr std::size_t kBytes = 65536;
  int* workspace = NewDeviceMemory(kBytes).Release();
  {
    const auto control = NewBlasHandle();
    REQUIRE_OK(cublasSetWorkspace(control, workspace, kBytes));
  }
  REQUIRE_OK(cudaDeviceReset());
  UseDevice(0);
  Observe("still allocated", IsAllocated(workspace));
  const auto handle = NewBlasHandle();

  Observe("set workspace", cublasSetWorkspace(handle, workspace, kBytes));
}
