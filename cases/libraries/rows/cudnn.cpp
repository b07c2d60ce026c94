#include "cudnn.h"

std::vector<Library> devstate::Linked() { return {Cudnn()}; }
