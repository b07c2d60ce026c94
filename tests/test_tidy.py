"""ci/tidy.py checks files together, and has to find what it would find in each alone."""

import re
import runpy
import shutil

import pytest

from devstate.system.installation import CHECKOUT
from prerequisites import tool

TIDY = runpy.run_path(str(CHECKOUT / "ci/tidy.py"))
FLAGS = ["-std=c++17"]
PLANTED = {
    "modernize-use-nullptr": "int* pointer = 0;",
    "misc-unused-parameters": "static int Unused(int value) { return 1; }",
    "misc-unused-using-decls": "namespace a { int b; }\nusing a::b;",
    "misc-unused-alias-decls": "namespace c {}\nnamespace d = c;",
    "bugprone-reserved-identifier": "int _global;",
    "bugprone-suspicious-include": '#include "empty.cpp"',
    "bugprone-forward-declaration-namespace": "struct E;\nnamespace e { struct E {}; }",
}


@pytest.fixture
def check(tmp_path):
    """The number of units, and each finding's file and check."""
    tool("clang-tidy", "clang-tidy")
    shutil.copy(CHECKOUT / ".clang-tidy", tmp_path)
    (tmp_path / "empty.cpp").touch()

    def run(*texts):
        files = [tmp_path / f"{number}.cpp" for number in range(len(texts))]
        for file, text in zip(files, texts, strict=True):
            file.write_text(f"{text}\n")
        units = TIDY["units"](files, dict.fromkeys(files, FLAGS))
        output = "".join(TIDY["findings_in"](unit, FLAGS) for unit in units)
        return len(units), set(re.findall(r"(\d+)\.cpp:.* error: .*\[([\w-]+)", output))

    return run


def test_every_planted_finding_is_reported(check):
    units, found = check(*PLANTED.values(), "int last;")

    assert found == {(str(number), name) for number, name in enumerate(PLANTED)}
    assert units < len(PLANTED)


def test_files_that_declare_the_same_name_are_kept_apart(check):
    assert check("static int Same() { return 1; }", "int other;", "int Same;") == (2, set())


def test_a_clash_that_no_name_shows_is_no_finding_and_hides_none(check):
    found = check("enum { kSame };", "enum { kSame };\nint* pointer = 0;")
    assert found == (1, {("1", "modernize-use-nullptr")})


def test_a_file_that_does_not_compile_is_a_finding(check):
    assert check("int one = unknown;", "int two;") == (1, {("0", "clang-diagnostic-error")})
