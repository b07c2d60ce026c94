"""A stand-in for NCCL in any version, and a probe that reads something of it."""

import json
import subprocess

NCCL = """
int ncclGetVersion(int* code) { *code = CODE; return 0; }
int ncclWaits(void) { return CODE >= 22900; }
"""
# It keeps to the probe contract without the harness, which would take long to compile.
PROBE = r"""
#include <stdio.h>
#include <stdlib.h>
int ncclWaits(void);
int main(void) {
  FILE* events = fopen(getenv("DEVSTATE_EVENTS"), "a");
  fprintf(events, "{\"event\":\"start\"}\n"
                  "{\"event\":\"reading\",\"name\":\"waits\",\"value\":\"%d\"}\n"
                  "{\"event\":\"end\"}\n", ncclWaits());
}
"""
CASE = "standin.Waits"


def _compile(source, *arguments):
    subprocess.run(
        ["g++", "-x", "c", "-", "-x", "none", *arguments], input=source.encode(), check=True
    )


def nccl(folder, code, soname="libnccl.so.2"):
    folder.mkdir(parents=True, exist_ok=True)
    flags = ("-shared", "-fPIC", f"-DCODE={code}", f"-Wl,-soname,{soname}")
    _compile(NCCL, *flags, "-o", folder / soname)
    return folder / soname


def probes(folder, library, needs=()):
    """A folder for --cases, whose probe finds the library by its RUNPATH."""
    folder.mkdir()
    _compile(PROBE, library, f"-Wl,--enable-new-dtags,-rpath,{library.parent}", "-o", folder / "a")
    source = {"claim": "Reads.", "file": "a.c", "line": 1, "code": "Observe"}
    table = {"id": CASE, **source, "needs": [[["loads", "nccl"], *needs]], "rows": {"": 0}}
    program = {"executable": "a", "api": "no_driver", "toolkit": "13.0", "root": "."}
    listing = {"format": "devstate-cases", "version": 2, **program, "tables": [table]}
    (folder / "a.cases.json").write_text(json.dumps(listing))
    return folder
