// Makes a handle of each kind. Its use is a query.
#pragma once

#include <cstddef>

#include "devstate/driver_kernels.h"
#include "use.h"

namespace devstate {

inline CUarray NewArray() {
  const CUDA_ARRAY_DESCRIPTOR shape{16, 16, CU_AD_FORMAT_FLOAT, 1};
  CUarray array = nullptr;
  REQUIRE_OK(cuArrayCreate(&array, &shape));
  return array;
}

inline CUgraph NewGraphOfOneEmptyNode() {
  CUgraph graph = nullptr;
  REQUIRE_OK(cuGraphCreate(&graph, 0));
  CUgraphNode node = nullptr;
  REQUIRE_OK(cuGraphAddEmptyNode(&node, graph, nullptr, 0));
  return graph;
}

inline Use MakeArray() {
  return [array = NewArray()] {
    CUDA_ARRAY_DESCRIPTOR shape{};
    return Answer{cuArrayGetDescriptor(&shape, array)};
  };
}

inline Use MakeTextureObject() {
  CUDA_RESOURCE_DESC source{};
  source.resType = CU_RESOURCE_TYPE_ARRAY;
  source.res.array.hArray = NewArray();
  const CUDA_TEXTURE_DESC sampling{};
  CUtexObject texture = 0;
  REQUIRE_OK(cuTexObjectCreate(&texture, &source, &sampling, nullptr));
  return [texture] {
    CUDA_RESOURCE_DESC found{};
    return Answer{cuTexObjectGetResourceDesc(&found, texture)};
  };
}

inline Use MakeStream() {
  return [stream = NewDriverStream().Release()] { return Answer{cuStreamQuery(stream)}; };
}

inline Use MakeEvent() {
  return [event = NewDriverEvent().Release()] { return Answer{cuEventQuery(event)}; };
}

inline Use MakeModule() {
  return [loaded = LoadModule()] {
    CUfunction function = nullptr;
    return Answer{cuModuleGetFunction(&function, loaded, "Nothing")};
  };
}

inline Use MakeGraph() {
  return [graph = NewGraphOfOneEmptyNode()] {
    std::size_t nodes = 0;
    return Answer{cuGraphGetNodes(graph, nullptr, &nodes)};
  };
}

inline Use MakePool() {
  CUmemPoolProps properties{};
  properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  properties.location.id = 0;
  CUmemoryPool pool = nullptr;
  REQUIRE_OK(cuMemPoolCreate(&pool, &properties));
  return [pool] {
    cuuint64_t threshold = 0;
    return Answer{cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &threshold)};
  };
}

#if CUDA_VERSION >= 12000
inline Use MakeLibrary() {
  CUlibrary library = LoadKernelLibrary();
  return [library] {
    CUkernel kernel = nullptr;
    return Answer{cuLibraryGetKernel(&kernel, library, "Nothing")};
  };
}

inline Use MakeExecutableGraph() {
  CUgraphExec executable = nullptr;
  REQUIRE_OK(cuGraphInstantiateWithFlags(&executable, NewGraphOfOneEmptyNode(), 0));
  return [executable] {
    cuuint64_t flags = 0;
    return Answer{cuGraphExecGetFlags(executable, &flags)};
  };
}
#endif

}  // namespace devstate
