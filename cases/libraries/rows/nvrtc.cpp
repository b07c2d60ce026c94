#include "nvrtc.h"

std::vector<Library> devstate::Linked() { return {Nvrtc()}; }
