"""Writes the catalogue of one probe executable: what it declares, joined with its source.

The source gives each case's claim and code, and shows the cases that this build left out. The
build runs this script, so it uses the standard library alone.
"""

import argparse
import ast
import contextlib
import itertools
import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

FORMAT = {"format": "devstate-cases", "version": 2}
HARNESS_HEADERS = Path(__file__).resolve().parents[1] / "include"
DECLARATION = re.compile(r"^PROBE(?:_TABLE)?\(\s*(?P<area>\w+)\s*,\s*(?P<name>\w+)", re.MULTILINE)
# Comments and literals, in which a brace or the word PROBE means nothing. Numbers are matched so
# that the digit separator in 1'000 starts no character literal.
NOT_CODE = re.compile(
    r"//[^\n]*|/\*.*?\*/"
    r'|R"(?P<fence>\w*)\(.*?\)(?P=fence)"|"(?:\\.|[^"\\])*"'
    r"|\b\d[\w']*|'(?:\\.|[^'\\])*'",
    re.DOTALL,
)
# `inline Need Gpus(int count) { return ...; }`, and `constexpr const char* kSource = ...;`
NEED_FUNCTION = re.compile(r"\bNeed (\w+)\(([^)]*)\)\s*\{\s*return ((?:\"[^\"]*\"|[^;])*);")
CONSTANT = re.compile(r"(?m)^\w[^=(\n]*\b(k[A-Z]\w*)(?:\[\])? =((?:\"[^\"]*\"|[^;])*);")
ATTRIBUTE_MACROS = {"SUPPORTS": "attribute", "LACKS": "lacks"}
CASE_ID = re.compile(r"\w+\.\w+(/\w+)?", re.ASCII)


@dataclass(frozen=True)
class Source:
    file: Path
    line: int
    claim: str
    code: str
    # The part of the code before the body.
    head: str


def blanked(text: str) -> str:
    return NOT_CODE.sub(lambda match: " " * len(match[0]), text)


def end_of(code: str, start: int, brackets: str) -> int | None:
    """Where the first pair of these brackets after `start` has closed."""
    depth = 0
    for bracket in re.compile(f"[{brackets}]").finditer(code, start):
        depth += 1 if bracket[0] == brackets[0] else -1
        if depth == 0:
            return bracket.end()
    return None


def scan(file: Path) -> dict[str, Source]:
    text = file.read_text(encoding="utf-8-sig")
    code = blanked(text)
    found = {}
    for match in DECLARATION.finditer(code):
        start = match.start()
        above = text[:start].split("\n")[:-1]
        line = len(above) + 1
        comment = list(itertools.takewhile(lambda each: each.startswith("//"), reversed(above)))
        claim = " ".join(word for each in reversed(comment) for word in each[2:].split())
        if not claim:
            sys.exit(f"{file}:{line}: a case needs its claim in a // comment directly above it")
        body = end_of(code, start, "()")
        end = body and end_of(code, body, "{}")
        if not end:
            sys.exit(f"{file}:{line}: the brackets of this case do not pair up")
        source = Source(file, line, claim, text[start:end], text[start:body])
        found[f"{match['area']}.{match['name']}"] = source
    return found


def declared_needs(command: list[str], stub: str) -> dict[str, list[list[str]]]:
    environment = {
        name: value
        for name, value in os.environ.items()
        if name not in ("DEVSTATE_EVENTS", "LD_PRELOAD") and not name.startswith("GTEST_")
    }
    environment["LD_LIBRARY_PATH"] = stub
    listing = subprocess.run(
        [*command, "--declarations"], env=environment, stdout=subprocess.PIPE, check=True
    )
    cases: dict[str, list[list[str]]] = {}
    needs: list[list[str]] = []
    for event in map(json.loads, listing.stdout.splitlines()):
        if event["event"] == "need":
            needs.append([event["key"], event["value"]])
        elif event["id"] in cases or not CASE_ID.fullmatch(event["id"]):
            sys.exit(f"{event['file']}: the id {event['id']} is taken, or not made of A-Z, 0-9, _")
        else:
            needs = cases[event["id"]] = []
    return cases


def with_headers(file: Path, seen: set[Path]) -> str:
    """The text of a file, after that of the project's headers that it includes."""
    if not file.is_file() or file.resolve() in seen:
        return ""
    seen.add(file.resolve())
    text = file.read_text(encoding="utf-8-sig", errors="replace")
    names = re.findall(r'(?m)^#include "(.+?)"', text)
    headers = [folder / name for name in names for folder in (file.parent, HARNESS_HEADERS)]
    return "".join(with_headers(header, seen) for header in headers) + text + "\n"


class NeedReader:
    """Works out the needs of a case that is not compiled, from their definitions in its headers.

    A need is built of calls, literals and `+`, which C++ and Python spell alike. An attribute
    that `cuda_header` lacks gets the number 0, as a case that is not compiled never runs.
    """

    def __init__(self, file: Path, cuda_header: str) -> None:
        text = with_headers(file, set())
        self._functions = {
            name: (re.findall(r"(\w+)(?:,|$)", parameters), body)
            for name, parameters, body in NEED_FUNCTION.findall(text)
        }
        self._constants = dict(CONSTANT.findall(text))
        self._attributes = dict(re.findall(r"(CU_DEVICE_ATTRIBUTE_\w+) *= *(\d+)", cuda_header))

    def needs(self, head: str) -> list[list[str]]:
        """One that takes a compiler to work out is left out."""
        code, depth, commas = blanked(head), 0, []
        for sign in re.finditer(r"[][(){},]", code):
            depth += (sign[0] in "([{") - (sign[0] in ")]}")
            commas += [sign.start()] * (depth == 1 and sign[0] == ",")
        arguments = [head[a + 1 : b] for a, b in itertools.pairwise([*commas, len(head) - 1])]
        found = []
        for argument in arguments[2 if head.startswith("PROBE_TABLE") else 1 :]:
            with contextlib.suppress(LookupError, SyntaxError, TypeError, ValueError):
                key, value = self._value(argument, {})
                found.append([key, value])
        return found

    def _value(self, code: str, given: dict[str, Any]) -> Any:
        code = NOT_CODE.sub(lambda part: " " if part[0].startswith("/") else part[0], code)
        code = code.replace("std::to_string(", "(")
        return self._evaluate(ast.parse(f"({code})", mode="eval").body, given)

    def _evaluate(self, node: ast.expr, given: dict[str, Any]) -> Any:
        match node:
            case ast.Constant(value):
                return str(value)
            case ast.Name(name):
                return given[name] if name in given else self._value(self._constants[name], {})
            case ast.Attribute(need, member):
                return self._evaluate(need, given)[("key", "value").index(member)]
            case ast.BinOp(left, ast.Add(), right):
                return self._evaluate(left, given) + self._evaluate(right, given)
            case ast.Set(parts):
                return [*(self._evaluate(part, given) for part in parts), ""][:2]
            case ast.Call(ast.Name(macro), [ast.Name(name)]) if macro in ATTRIBUTE_MACROS:
                return [ATTRIBUTE_MACROS[macro], f"{name}={self._attributes.get(name, 0)}"]
            case ast.Call(ast.Name(name), arguments):
                parameters, body = self._functions[name]
                values = [self._evaluate(argument, given) for argument in arguments]
                return self._value(body, dict(zip(parameters, values, strict=True)))
        raise ValueError(node)


def table(
    name: str, rows: dict[str, list[list[str]]], source: Source, root: Path
) -> dict[str, Any]:
    """`rows` has the needs of each row. A case that is no table has one row, with no name."""
    places: dict[tuple[tuple[str, ...], ...], int] = {}
    placed = {
        row: places.setdefault(tuple(map(tuple, needs)), len(places)) for row, needs in rows.items()
    }
    return {
        "id": name,
        "claim": source.claim,
        "file": os.path.relpath(source.file, root),
        "line": source.line,
        "code": source.code,
        "needs": list(places),
        "rows": placed,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for option in ("--out", "--root", "--cuda-header"):
        parser.add_argument(option, type=Path, required=True)
    for option in ("--api", "--toolkit", "--variant", "--executable", "--stub", "--missing"):
        parser.add_argument(option)
    parser.add_argument("--row", default="", help="the one row of each table that is missing")
    parser.add_argument("--stored-root", help="the root as seen from a catalogue that will move")
    parser.add_argument("--emulator", action="append", default=[], help="a word of its command")
    parser.add_argument("files", type=Path, nargs="+")
    options = parser.parse_args()

    sources = {name: source for file in options.files for name, source in scan(file).items()}
    command = [*options.emulator, options.executable]
    built = declared_needs(command, options.stub) if options.executable else {}
    rows: dict[str, dict[str, list[list[str]]]] = {}
    for case_id, needs in built.items():
        name, _, row = case_id.partition("/")
        if name not in sources:
            sys.exit(f"{case_id}: PROBE must start a line in a case file")
        rows.setdefault(name, {})[row] = needs
    missing = options.missing or f"a build with another CUDA toolkit than {options.toolkit}"
    for name in sources.keys() - rows.keys():
        reader = NeedReader(sources[name].file, options.cuda_header.read_text(errors="replace"))
        rows[name] = {options.row: [*reader.needs(sources[name].head), ["unbuilt", missing]]}
    tables = [table(name, rows[name], sources[name], options.root) for name in rows]

    catalogue = {
        **FORMAT,
        "executable": Path(options.executable or "").name,
        "api": options.api,
        "toolkit": options.toolkit,
        "variant": options.variant or "",
        "root": options.stored_root or str(options.root),
        "tables": sorted(tables, key=lambda each: (each["file"], each["line"])),
    }
    options.out.parent.mkdir(parents=True, exist_ok=True)
    if options.executable:
        # For `repro`, which has to know of files that hold no case too.
        names = [os.fsencode(os.path.relpath(file, options.root)) for file in options.files]
        options.out.with_name(f"{catalogue['executable']}.sources").write_bytes(b"\n".join(names))
    options.out.write_text(json.dumps(catalogue, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
