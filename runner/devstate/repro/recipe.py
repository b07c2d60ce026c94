"""The shell commands that build and run a case's program, and the comment that holds them. Pure."""

import re
import shlex
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from devstate.model import masks, variants
from devstate.model.ids import NO_DEVICES
from devstate.model.results import Scope
from devstate.output import lookup
from devstate.output.text import printable
from devstate.probing.discover import MASK
from devstate.probing.invocation import GIVEN_GPUS, Invocation, invocation_of
from devstate.probing.plan import Job
from devstate.repro import cxx

FILE = "repro.cpp"
# The variable that stands for all the GPUs of a case that takes the whole allocation.
ALL_UUIDS = "UUIDS"

_MEANINGS = {
    "index": "the index of {}, as CUDA_VISIBLE_DEVICES takes it",
    "uuid": "{}'s UUID",
    "upper": "the UUID of {} in upper case",
    "prefix": "the UUID of {} up to the end of its third group of digits",
    "short": "the shortest start of the UUID of {} that no other GPU shares",
    "bare": "the UUID of {} without GPU-",
    "dashless": "GPU- and the 32 digits of the UUID of {}",
    "bus": "the PCI bus id of {}; only if its leading number is that GPU's index",
    "wrapped": "the index of {} plus 4294967296",
    "beyond": "an index that no GPU has",
}
_STAND_INS = {
    "none": "mkdir -p other && touch other/libcuda.so.1",
    "stub": 'mkdir -p other && ln -sf "$(dirname "$(command -v nvcc)")/../lib64/stubs/libcuda.so"'
    " other/libcuda.so.1",
}


@dataclass(frozen=True)
class Part:
    """Another file of the case's executable, which is compiled by itself as it is in the suite."""

    file: Path
    linked: bool = True
    # For kernels that the driver API loads.
    as_image: bool = False

    @property
    def name(self) -> str:
        return re.sub(r"\W", "_", self.file.stem)

    @property
    def has_kernels(self) -> bool:
        return self.file.suffix == ".cu"

    @property
    def macro(self) -> str:
        if not self.has_kernels:
            return f"CODE_OF_{self.name.upper()}"
        return "KERNELS" if self.name == "kernels" else f"KERNELS_OF_{self.name.upper()}"


@dataclass(frozen=True)
class Recipe:
    build: tuple[str, ...]
    run: str
    # The shell variables that the user sets first, each with its meaning. In lower case, a name is
    # the placeholder of a mask.
    variables: Mapping[str, str]


def for_job(job: Job, parts: Sequence[Part], flags: Sequence[str], *, reads_uuids: bool) -> Recipe:
    """`flags` name include folders, definitions and libraries, as a compiler takes them."""
    invocation = _invocation(job)
    words = {name: value and shlex.quote(value) for name, value in invocation.variables.items()}
    if invocation.libcuda:
        words["LD_LIBRARY_PATH"] = '"other${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"'
    for name in (MASK, GIVEN_GPUS):
        form = invocation.variables[name]
        words[name] = None if form is None else _shell_word(form)
    if job.case.scope is Scope.OPENCL and not job.case.needs.gpus:
        words[MASK] = '"${UUID0-}"'
    if not reads_uuids:
        del words[GIVEN_GPUS]

    removed = [f"-u {shlex.quote(name)}" for name, word in words.items() if word is None]
    assigned = [f"{shlex.quote(name)}={word}" for name, word in words.items() if word is not None]
    run = " ".join([*(["env", *removed] if removed else []), *assigned, "./repro"])
    stand_in = [_STAND_INS[invocation.libcuda]] if invocation.libcuda else []
    variables = {name: _meaning(name) for name in sorted(re.findall(r"\$\{(\w+)(?::\?|-)\}", run))}
    return Recipe((*_build(job, parts, flags), *stand_in), run, variables)


def for_kernels(job: Job) -> list[str]:
    """The flags that compile them. With -arch=native, nvcc writes no PTX."""
    return ["-x=cu"] if "CUDA_FORCE_PTX_JIT" in job.case.needs.env else ["-arch=native", "-x=cu"]


def _build(job: Job, parts: Sequence[Part], flags: Sequence[str]) -> list[str]:
    case = job.case
    compiling = [flag for flag in flags if flag.startswith(("-I", "-D", "-arch", "-x"))]
    linking = [flag for flag in flags if flag not in compiling]
    folders = (Path(flag).parent for flag in linking if ".so" in Path(flag).suffixes)
    linking += [f"-Wl,-rpath={folder}" for folder in dict.fromkeys(folders)]
    linking += ["-lcuda", "-lpthread"] if case.links_libcuda else ["-lpthread"]
    if job.variant == variants.PER_THREAD:
        compiling.append("-DCUDA_API_PER_THREAD_DEFAULT_STREAM=1")
    start = ["c++" if case.scope is Scope.OPENCL else "nvcc", "-std=c++17"]

    steps, objects = [], []
    for part in parts:
        how = for_kernels(job) if part.has_kernels else compiling
        step = [*start, *how, f"-D{part.macro}", FILE]
        if part.linked:
            objects.append(f"{part.macro.lower()}.o")
            steps.append([*step, "-c", "-o", objects[-1]])
        if part.as_image:
            steps.append([*step, "-fatbin", "-o", f"{part.name}.fatbin"])
    if case.scope is not Scope.OPENCL:
        cudart = "static" if job.variant == variants.STATIC else "shared"
        # Without --no-device-link nvcc would add start-up code that calls the runtime.
        start += ["--no-device-link", "-cudart", cudart if case.loads_cudart else "none"]
        linking = [word for flag in linking for word in _for_nvcc(flag)]
    steps.append([*start, *compiling, FILE, *objects, *linking, "-o", "repro"])
    return [shlex.join(step) for step in steps]


def _for_nvcc(flag: str) -> list[str]:
    """It refuses the flags of g++, and files such as libx.so.1. It splits what it passes on."""
    if re.fullmatch(r"-[lL].*|/.*\.(a|o|so)", flag):
        return [flag]
    if flag.startswith("-") and not flag.startswith("-Wl,"):
        return ["-Xcompiler", flag]
    word = flag.removeprefix("-Wl,")
    return ["-Xlinker", f'"{word}"' if " " in word else word]


def _invocation(job: Job) -> Invocation:
    """With placeholders for the GPUs, which the user names."""
    count, every = job.gpu_count, f"{{{ALL_UUIDS.lower()}}}"
    uuids = [every] if count is None else [f"{{uuid{n}}}" for n in range(count)]
    # Without a form of its own, a job is shown exactly its GPUs.
    form = ",".join(uuids)
    if job.case.needs.mask is not None or job.mask_kind == NO_DEVICES or (count and job.mask_kind):
        form = job.mask_form(count or 0)
    job = replace(job, mask=None if form == masks.UNSET else form)
    return invocation_of(job, [] if job.mask_kind == NO_DEVICES else uuids, {})


def _shell_word(form: str) -> str:
    """Each placeholder becomes a variable, which the shell refuses to leave unset."""
    text = re.sub(r'["$`\\]', r"\\\g<0>", form)
    text = re.sub(r"[\x00-\x1f!]", lambda c: f"$(printf '\\{ord(c[0]):03o}')", text)
    return '"' + masks.PLACEHOLDER.sub(lambda p: f"${{{p[0][1:-1].upper()}:?}}", text) + '"'


def _meaning(variable: str) -> str:
    if variable == ALL_UUIDS:
        return "the UUIDs of all your GPUs in CUDA's order, joined by commas"
    name = variable.lower().rstrip("0123456789")
    position = variable[len(name) :]
    gpu = {"0": "your GPU", "1": "your second GPU"}.get(position, f"your GPU at place {position}")
    return _MEANINGS.get(name, "a placeholder of the mask").format(gpu)


def head_comment(job: Job, recipe: Recipe, recorded: Sequence[str]) -> str:
    """`recorded` are lines on what the stacks gave."""
    case = job.case
    facts = [f"Documented in {source}." for source in case.documented]
    if conditions := lookup.range_in_words(case):
        facts.append(f"Promised only with {'; '.join(conditions)}.")
    facts += [f"Implied, but not promised, by {source}." for source in case.implied]
    facts += [f"Undefined behaviour ({source})." for source in case.undefined]
    if needs := [need for need in lookup.needs_in_words(job) if need != "a GPU"]:
        facts.append(f"Needs {'; '.join(needs)}.")
    if not recorded:
        facts.append("No stack has been recorded.")
    prose = [" ".join([f"devstate case {job.id}:", case.claim, *facts])]
    if case.needs.faults:
        prose.append("WARNING: it may fault the GPU, which logs an Xid error and hurts other users")
    if case.needs.mask == masks.UNSET:
        prose.append("WARNING: it runs with no mask, so use a node that is all yours")
    settings = " and ".join(f"{name} to {meaning}" for name, meaning in recipe.variables.items())
    steps = f"Save as {FILE}, set {settings}, and run:" if settings else f"Save as {FILE}, and run:"
    lines = [line for text in (*prose, *recorded, steps) for line in _wrapped(text)]
    lines += [f"  {printable(step)}" for step in (*recipe.build, recipe.run)]
    return "".join(f"{cxx.comment(line)}\n" for line in lines)


def _wrapped(text: str) -> list[str]:
    indent = "    " if text.startswith(" ") else ""
    return textwrap.wrap(printable(text), 97, subsequent_indent=indent) or [""]
