#include "cusolver.h"

std::vector<Library> devstate::Linked() { return {Cusolver()}; }
