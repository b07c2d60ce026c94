// What a case declares. Skipping, scheduling and the catalogue all come from this data.
#pragma once

#include <string>
#include <vector>

namespace devstate {

struct Need {
  std::string key;
  std::string value = {};
};

using Needs = std::vector<Need>;

// Sources

// The case's EXPECT checks are promises made in `source`, such as "cuda.h: cuInit".
inline Need Documented(const std::string& source) { return {"documented", source}; }

// `source` disowns this behaviour: readings are only shown, and a crash or a hang is one of them.
inline Need Undefined(const std::string& source) { return {"undefined", source}; }

// What a user sees when this behaviour bites, so that a search for the trouble finds the case.
inline Need Symptom(const std::string& text) { return {"symptom", text}; }

// Hardware

// The case sees `count` GPUs as devices 0 and up, and perhaps more when repeated under a mask.
inline Need Gpus(int count) { return {"gpus", std::to_string(count)}; }

// The case sees the whole allocation. Its readings must not depend on how large that is.
inline Need AllGpus() { return {"all-gpus"}; }

// Devices 0 and 1 can reach each other's memory.
inline Need PeerAccess() { return {"peer", "yes"}; }

// Devices 0 and 1 cannot reach each other's memory.
inline Need NoPeerAccess() { return {"peer", "no"}; }

// The lowest compute capability.
inline Need Compute(int major, int minor) {
  return {"compute", std::to_string(major) + "." + std::to_string(minor)};
}

// The device reports a nonzero value for this CU_DEVICE_ATTRIBUTE.
#define SUPPORTS(attribute) \
  ::devstate::Need { "attribute", #attribute "=" + std::to_string(static_cast<int>(attribute)) }

// The device is already in this mode: "exclusive-process" or "prohibited".
inline Need ComputeMode(const std::string& mode) { return {"compute-mode", mode}; }

// The device is a MIG slice.
inline Need Mig() { return {"mig"}; }

// Software

// The oldest CUDA version of the driver and, if the case loads it, of the runtime.
inline Need Since(int major, int minor) {
  return {"since", std::to_string(major) + "." + std::to_string(minor)};
}

// The headers of this build cannot express the row, which is listed as not run. It goes in the
// #else of a table; a whole case under an #if is listed without it.
inline Need NewerHeaders() { return {"unbuilt", "a build with a newer CUDA toolkit"}; }

// The case loads this optional library, such as "nccl" for libnccl.so, whose version is then part
// of its stack. Put spaces between several.
inline Need Loads(const std::string& library) { return {"loads", library}; }

// The process finds no usable libcuda. For cases in a no_driver/ folder.
inline Need NoLibcuda() { return {"libcuda", "none"}; }

// The process finds the toolkit's stub in place of libcuda.
inline Need StubLibcuda() { return {"libcuda", "stub"}; }

// An OpenCL platform that has at least `count` usable devices.
inline Need OpenClDevices(int count) { return {"opencl-devices", std::to_string(count)}; }

// At least `count` OpenCL platforms that have a usable device.
inline Need OpenClPlatforms(int count) { return {"opencl-platforms", std::to_string(count)}; }

// The process starts with this variable set. Not for the mask or the device order: see Mask().
inline Need Env(const std::string& name, const std::string& value) {
  return {"env", name + "=" + value};
}

// The process starts without this variable.
inline Need NoEnv(const std::string& name) { return {"env", name}; }

// Sharing

// No other probe runs on the GPU meanwhile: for cases that time something or count memory.
inline Need Alone() { return {"alone"}; }

// The case runs before anything keeps the driver initialised.
inline Need ColdStart() { return {"cold-start"}; }

// The case may fault the GPU, so it runs only with --allow-faults, and alone.
inline Need Faults() { return {"faults"}; }

// For a case in which a hang is a likely reading: it is killed after this long, not the usual 30 s.
inline Need HangsAfter(int seconds) { return {"hangs-after", std::to_string(seconds)}; }

// Two processes hold a context on one GPU at once, which exclusive-process mode forbids.
inline Need SecondProcess() { return {"second-process"}; }

// Masks and repeats

// The process starts with CUDA_VISIBLE_DEVICES made from `form`, which names GPUs through
// placeholders such as "{index0},junk". docs/masks.md lists them.
inline Need Mask(const std::string& form) { return {"mask", form}; }

// The process starts with this CUDA_DEVICE_ORDER, or without one if `order` is empty.
inline Need DeviceOrder(const std::string& order) { return {"device-order", order}; }

// --full repeats the case under each kind of valid mask, and under no devices.
inline Need Masks() { return {"masks", "full"}; }

// As Masks(), in the default tier too.
inline Need CoreMasks() { return {"masks", "core"}; }

// The case is repeated on every allocated GPU.
inline Need EveryGpu() { return {"every-gpu"}; }

// The case runs only with --full.
inline Need Full() { return {"full"}; }

}  // namespace devstate
