"""The runner's data flows one way: no part imports a later one."""

import ast

import pytest

from devstate.system.installation import CHECKOUT

PACKAGE = CHECKOUT / "runner" / "devstate"
ORDER = (
    *("model", "system"),
    *("discover", "plan", "invocation", "interpret", "execute", "survey", "record"),
    *("references", "judge", "verdict"),
    *(
        "accept",
        "doctor",
        "health",
        "watch",
        "check",
        "diff",
        "report",
        "answers",
        "atlas",
        "standalone",
        "versions",
    ),
    *("frontends", "commands", "cli", "api", "bootstrap"),
)


def parts_imported_by(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] == "devstate":
            yield from (f"{node.module}.{alias.name}".split(".")[1] for alias in node.names)


def test_every_part_has_its_place():
    assert {path.stem for path in PACKAGE.glob("[a-z]*") if path.suffix in ("", ".py")} == set(
        ORDER
    )


@pytest.mark.parametrize("part", ORDER)
def test_a_part_knows_only_those_before_it(part):
    files = [*PACKAGE.glob(f"{part}.py"), *PACKAGE.glob(f"{part}/*.py")]
    imported = {name for file in files for name in parts_imported_by(file)}

    assert imported <= set(ORDER[: ORDER.index(part) + 1])
