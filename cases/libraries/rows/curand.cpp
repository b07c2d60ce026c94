#include "curand.h"

std::vector<Library> devstate::Linked() { return {Curand()}; }
