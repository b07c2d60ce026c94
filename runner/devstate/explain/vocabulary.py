"""Turns text into the words that are searched. The atlas's search.js does the same with these."""

import functools
import re
from collections.abc import Callable, Set

# A name, and then each of the words that it is made of.
NAME = r"[A-Za-z0-9_]+"
PART = r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+"
ENDING = r"(?<=[a-z]{3})(?:(?<=([gnpt]))\1(?:ing|ed)|ations?|ing|ed|es|e|(?<!s)s|ly)$"
_NAME, _PART, _ENDING = map(re.compile, (NAME, PART, ENDING))

# What is replaced in a question, whatever its case. JavaScript has to read the patterns alike.
REWRITES = (
    # The advice that PyTorch prints with every error.
    (r"CUDA kernel errors might be asynchronously reported[^.]{0,99}", " "),
    (r"For debugging consider passing CUDA_LAUNCH_BLOCKING(?:=1)?", " "),
    (r"Compile with .?TORCH_USE_CUDA_DSA.? to enable device-side assertions", " "),
    (r"Did you run some cuda functions before[^?]{0,99}", " "),
    # The text of a check names the errors that it would let pass.
    (r"[=!]= ?cuda\w+", " "),
    # Before CUDA 10.1 errors had other numbers. These forms come with the message.
    (r"runtime error \(\d+\)|\(error \d+\) due to", " "),
    # So TensorFlow and JAX call an error that they have no name for.
    (r"unknown error \((?=\d)", "error "),
    # Source files.
    (r"(?<!\S)\S{1,300}\.(?:py|pyx|c|cc|cpp|cu|cuh|h|hpp)\b\S*", " "),
    (r"cuda:(?=\d)", "gpu "),
    (r"(?<=[= \"'])-1\b", " minus one "),
    # Stems would not tell these from sharing memory, and from the second.
    (r"shared memory", "shared memory smem"),
    (r"\bseconds\b|(?<=\d)s\b|(?<=\d )second\b", " sec"),
    (r"\b(?:can['\u2019]t|cannot|won['\u2019]t|unable to)|n['\u2019]t\b", " not "),
)
_REWRITES = [(re.compile(pattern, re.IGNORECASE | re.ASCII), by) for pattern, by in REWRITES]

_FILLERS = """a an the and or of to in on at by for from with as is are was were be been it its
this that these those my our your i we you me do does did has have had can could will would s
why what how when which there their them they so but if then into get gets got just cu cuda"""

# The first word of a line stands for the others.
_ALIKE = """
device gpu card
thread pthread
worker dataloader
child children subprocess multiprocessing
mask cuda_visible_devices
hang hung deadlock freeze stuck unresponsive
crash segfault sigsegv sigabrt segmentation
exit shutdown teardown atexit terminate termination quit
start init initialise initialize initialisation startup
reinit reinitialise reinitialize
index indices ordinal numbering id ids
reference refcount
slow slower latency delay
memory vram mem
pinned pin pagelocked
other another different
multi multiple several
differ mismatch disagree
toolkit sdk
error failure fail
empty blank
stale dangling
zero 0
use used using usage
take taken took
recover recovery recoverable unrecoverable unrecoverably irrecoverable
allocate alloc
free freeing deallocate
copy copies copied memcpy
occupy occupies occupied
sync synchronize synchronise synchronous synchronisation
async asynchronous
serialize serialise serial sequential
behavior behaviour
context ctx
"""


@functools.cache
def _stem(word: str) -> str:
    return _ENDING.sub("", word)


FILLERS = frozenset(_FILLERS.split())
SYNONYMS = {
    _stem(word): _stem(line.split()[0]) for line in _ALIKE.splitlines() for word in line.split()
}


def rewritten(question: str) -> str:
    for pattern, replacement in _REWRITES:
        question = pattern.sub(replacement, question)
    return question


def names(text: str) -> list[str]:
    return _NAME.findall(text)


def phrase(text: str) -> str:
    """The text without case or punctuation."""
    return " ".join(names(text)).lower()


def bare(text: str) -> str:
    """The phrase without fillers."""
    return " ".join(name for name in phrase(text).split() if name not in FILLERS)


def words(text: str) -> list[str]:
    """Their stems in order, without fillers. A name such as cudaFree is followed by its parts."""
    return [word for name in names(text) for word in _words_of_name(name)]


def distinct_words(text: str) -> set[str]:
    return set().union(*map(_words_of_name, names(text)))


def finder(wanted: Set[str]) -> Callable[[str], set[str]]:
    """It gives those of a text's words that are wanted, without stemming all the others."""
    # A name holds the stem of each of its words, or that of a synonym.
    stems = [*wanted, *(stem for stem, word in SYNONYMS.items() if word in wanted)]
    holds_stem = re.compile("|".join(stems)).search

    def find(text: str) -> set[str]:
        if not holds_stem(text.lower()):
            return set()
        likely = (name for name in set(names(text)) if holds_stem(name.lower()))
        return {word for name in likely for word in _words_of_name(name) if word in wanted}

    return find


@functools.cache
def _words_of_name(name: str) -> list[str]:
    parts = [] if _stem(name.lower()) in SYNONYMS else _PART.findall(name)
    spelt = dict.fromkeys(map(str.lower, (name, *parts)))
    stems = (_stem(word) for word in spelt if word not in FILLERS)
    return [SYNONYMS.get(stem, stem) for stem in stems]
