// Where in the program the calling thread is. The runner turns addresses into lines.
#pragma once

#include <string>

#include "trace.h"

namespace watch {

// Call it and Place() at the start. Later, the loader's lock could deadlock with CUDA's, and the
// first backtrace loads the unwinder.
void FindPython();

// The fields "stack" and, in a thread of Python's, "python".
Fields Place();

// The thread's Python frames, innermost first, as `faulthandler` prints them.
std::string PythonStack();

}  // namespace watch
