// Rebinds the functions that the loaded modules import. Unlike LD_PRELOAD, that touches only a
// process that has started CUDA.
#pragma once

#include <map>
#include <string>

namespace watch {

// This library keeps its own imports, and so reaches the real functions.
void RebindImports(const std::map<std::string, void*>& stand_ins);

}  // namespace watch
