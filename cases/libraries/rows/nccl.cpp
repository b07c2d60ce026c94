#include "nccl.h"

std::vector<Library> devstate::Linked() { return {Nccl()}; }
