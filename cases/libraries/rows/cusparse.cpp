#include "cusparse.h"

std::vector<Library> devstate::Linked() { return {Cusparse()}; }
