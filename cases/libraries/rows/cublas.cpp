#include "cublas.h"

std::vector<Library> devstate::Linked() { return {Cublas()}; }
