"""Takes from a build what from_sources.py cannot read: the text of rows.txt and functions.tsv."""

import argparse
import functools
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import row_file
import write_catalogue
from devstate import cli
from devstate.model import storage
from devstate.model.errors import BadInput
from devstate.system import build
from devstate.system.configuration import Configuration
from from_sources import API, CASES, CHECKOUT, FUNCTIONS, ROWS, api_of_folder
from generator.__main__ import HEADERS, declared
from generator.prototypes import Form


def listings(folder: Path) -> list[Any]:
    return [json.loads(file.read_bytes()) for file in sorted(folder.glob("probes/*.cases.json"))]


@functools.cache
def _reader(file: Path) -> write_catalogue.NeedReader:
    return write_catalogue.NeedReader(file, cuda_header="")


def _beyond_source(table: Any, api: str) -> Iterator[tuple[str, row_file.Needs]]:
    file, code = CHECKOUT / table["file"], table["code"]
    head = code[: write_catalogue.end_of(write_catalogue.blanked(code), 0, "()")]
    in_source = _reader(file).needs(head)
    for row, place in table["rows"].items():
        needs = [[key, without_number(value)] for key, value in table["needs"][place]]
        for need in in_source:
            if need in needs:
                needs.remove(need)
        if api != api_of_folder(file):
            needs.insert(0, [API, api])
        yield row, tuple((key, value) for key, value in needs)


def without_number(need: str) -> str:
    """An attribute's number is in CUDA's header, and only a check needs it."""
    return re.sub(r"^(CU_DEVICE_ATTRIBUTE_\w+)=\d+$", r"\1=0", need)


def _rows_left_out(folder: Path) -> Iterator[tuple[str, str]]:
    for listing in listings(folder):
        if not listing["executable"]:
            yield from ((table["id"], row) for table in listing["tables"] for row in table["rows"])


def rows(folder: Path, earlier: row_file.Rows) -> row_file.Rows:
    """A table or a row that this build left out, for want of a library, stays as it was."""
    built: dict[str, dict[str, row_file.Needs]] = {}
    for listing in listings(folder):
        if listing["executable"] and not listing.get("variant"):
            for table in (each for each in listing["tables"] if each["file"].endswith(".cpp")):
                built.setdefault(table["id"], {}).update(_beyond_source(table, listing["api"]))
    compiled = {name: own for name, own in built.items() if "unbuilt" not in dict(own.get("", ()))}
    names = {name for file in CASES.rglob("*.cpp") for name in write_catalogue.scan(file)}
    for name, row in _rows_left_out(folder):
        if name in compiled and row in earlier.get(name, {}):
            compiled[name][row] = earlier[name][row]
    merged = {**earlier, **compiled}
    return {name: own for name, own in merged.items() if name in names and own != {"": ()}}


def functions(folder: Path) -> str:
    cache = Configuration(folder).cache
    include = str(Path(cache["CUDAToolkit_BIN_DIR"]).with_name("include"))
    lines = ["api\tname\thandles\tcallbacks\tprototype"]
    for api, header in HEADERS.items():
        for each in declared(header, cache["CMAKE_CXX_COMPILER"], [include]):
            handles, callbacks = (
                " ".join(parameter.name for parameter in each.parameters if parameter.form is form)
                for form in (Form.OPAQUE, Form.CALLBACK)
            )
            lines.append("\t".join([api, each.name, handles, callbacks, str(each)]))
    return "\n".join(lines) + "\n"


def _refresh(toolkit: str | None) -> int:
    earlier = ROWS.read_text("utf-8")
    toolkit = toolkit or row_file.toolkit(earlier)
    folder = build.built().build
    if (used := listings(folder)[0]["toolkit"]) != toolkit:
        raise BadInput(
            f"the rows are those of CUDA {toolkit}, and {folder} is built with {used}; build with"
            f" {toolkit}, or give --toolkit {used} to move the project on to that one"
        )
    text = row_file.render(rows(folder, row_file.parse(earlier)), toolkit)
    storage.replace_files({ROWS: text, FUNCTIONS: functions(folder)})
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--toolkit", metavar="VERSION", help="list this version's rows from now on")
    toolkit = parser.parse_args().toolkit
    return cli.guarded(lambda: _refresh(toolkit))
