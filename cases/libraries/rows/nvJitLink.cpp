#include "nvJitLink.h"

std::vector<Library> devstate::Linked() { return {NvJitLink()}; }
