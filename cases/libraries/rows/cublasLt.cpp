#include "cublasLt.h"

std::vector<Library> devstate::Linked() { return {CublasLt()}; }
