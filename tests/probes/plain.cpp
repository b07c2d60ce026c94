// A case that runs on any machine, with no driver and no simulator.
#include "devstate/probe.h"
#include "folder.h"

// Reads PROBE_COLOUR, and cannot run without it.
PROBE(plain, ReadsAVariable) {
  if (Variable("PROBE_COLOUR").empty()) {
    NotRun("needs a colour");
  }
  Observe("colour", Variable("PROBE_COLOUR"));
}

// Reads a driver error that no header has.
PROBE(naming, ReadsANewerError) { Observe("error", static_cast<CUresult>(998)); }
