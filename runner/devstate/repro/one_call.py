"""Puts the one call that a row makes in place of the sweep's machinery for all functions. Pure.

The table's question and the makers of the arguments stay as the suite has them.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from devstate.model.catalogue import Case
from devstate.model.functions import Function
from devstate.repro import cxx
from devstate.repro.cxx import Piece
from devstate.repro.shaking import reached

# Each is a pattern in cases/sweep/ or cases/calls/, and what a program has in its place.
_REWRITES = (
    # What serves the runner, the next row of the process, or a study.
    (r"(?m)^ *(Identify\(row\)|const KeptSettings \w+|Prepare\(.*\));.*\n", ""),
    (r"(?m)^.*(\bcall\.TidyUp\(\)|scene->(names|counts|outputs|may_capture)).*\n", ""),
    (r"(?m)(^ *//.*\n)*^.*was_turned_away[^;]*;\n(  \}\n)?", ""),
    (r"(?s)  const std::vector<std::string> ids .*?\n  \}\n", "  Call prepared;\n"),
    (r"std::map<std::string, PreparedCall>", "Call"),
    (r"(?s)  const auto& \[call, reason\] .*?\n  \}\n", "  const Call* call = &kPrepared;\n"),
    # There is one row.
    (r"\bPrepare\((RowOf\(\*row\.function\)|row(, Made::\w+)?)\)", "Call()"),
    (r"  explicit Caller\(const Row& row\).*", "  Caller() = default;"),
    (r"(?<=\bcaller)\(row\)|  const Row& row_;\n|\*row_\.function, Made::kAll", ""),
    (r"(, )?(const Row& row|\brow)(?=\))|(?<=\()(const Row& row|row), ", ""),
    (r"call_->TidyUp\(\)", "for (const auto& step : scene.afterwards) step()"),
    (r"\bscene->", "scene."),
    (r"Scene\* scene", "Scene scene"),
    # An argument that cannot be made is a set-up that fails.
    (r"(?<!#define )\bMAKE\((\w+),\s+([^;]*)\);", r"REQUIRE_OK(\1(\2));"),
    (r"MakeWith\(symbol, \[&\] \{ return (.*); \}\)", r"RequireOk(symbol, \1)"),
    (r"OrNotRun\((handle::\w+)\)", r"\1()"),
)
_NO_STALE_HANDLE = (
    (r"return DESTROYED_BY\((\w+),[^;]*;", r"return \1;"),
    (r"(?s)(  //[^\n]*\n)*  scene\.spoilers\[.*?\n  \};\n", ""),
)
_NO_OWN_STREAM = (r"(?m)^ *scene\.stream = .*\n", "")
# In the runtime's EnterContext.
_NO_KERNEL = (r"(?s)  // Otherwise only the first row to use a kernel.*;\n", "")
# In the driver's.
_NO_RESET = (r"  if \(!IsPrimaryActive\(0\)\) \{\n    RetainPrimary\(0\);\n  \}\n", "")
# In what the generator wrote.
_PARAMETER = re.compile(r"(?m)^  static (.*) (\w+);$")
_STEP = re.compile(r"(?ms)^  swept\.(fill|create) = \[\] \{\n(.*?)^  \};$")
_CALL = re.compile(r"return AnswerOf\((.*)\); \};")
_MEMBER_OF_SCENE = re.compile(r"(?m)(?:^  //.*\n)?^  \S.*? (\w+)(?: = \w+)?;\n")


def instead(case: Case, source: Sequence[Piece], function: Function, position: int) -> list[Piece]:
    """`position` is that of the argument which the row is about, counted from 1, or else 0."""
    generated = function.code.partition("inline Study ")[0]
    argument = _PARAMETER.findall(generated)[position - 1][1] if position else ""
    is_stale = "Spoil(" in case.code
    creations = "".join(re.findall(r"swept\.creations = (\d+)", generated))
    spoiling = f"Set(call.{argument}, scene.spoilers.at(BitsOf(call.{argument}))());"
    rewrites = [
        (r"row\.function->name", f'"{function.name}"'),
        (r"row\.function->creations", creations),
        (r"OrNotRun\(.*call\.Spoil.*", spoiling),
        *_REWRITES,
    ]
    if not is_stale:
        rewrites += _NO_STALE_HANDLE
    if "Caller" not in case.code:
        rewrites.append(_NO_OWN_STREAM)
    if not re.search("Kernel|DeviceGlobal", generated):
        rewrites.append(_NO_KERNEL)
    if "ends_a_context" not in generated and "Reset" not in case.code:
        rewrites.append(_NO_RESET)

    def rewritten(code: str) -> str:
        for pattern, replacement in rewrites:
            code = re.sub(pattern, replacement, code)
        return code

    call = _call(case, function, generated, zeroed="" if is_stale else argument)
    found = []
    for piece in source:
        if piece.names == {"Call"}:
            piece = replace(piece, code=call, comment="// The arguments, and the call.\n")
        # These would come along with their namesakes. What is declared is defined above its use.
        is_machinery = piece.names & {"Function", "Prepare"} and not piece.namespaces
        if not piece.editable:
            found.append(piece)
        elif not is_machinery and not piece.is_prototype:
            found.append(replace(piece, code=rewritten(piece.code)))
    return _with_least_scene(found, body=rewritten(case.code).partition(") {\n")[2])


def _call(case: Case, function: Function, generated: str, zeroed: str) -> str:
    steps = dict(_STEP.findall(generated))
    making = ""
    if "Made::kNothing" not in case.code:
        making += steps.get("fill", "")
    if "Made::" not in case.code:
        making += steps.get("create", "")
    if zeroed:
        making += f"    {zeroed} = {{}};  // The argument under test.\n"
    members = "".join(f"  {type_} {name}{{}};\n" for type_, name in _PARAMETER.findall(generated))
    gives_status = function.prototype.startswith(("CUresult ", "cudaError_t "))
    answer = f"{'StatusName' if gives_status else 'AnswerOf'}({_CALL.findall(generated)[0]})"
    return (
        f"struct Call {{\n{members}  Call() {{\n    scene = {{}};\n{making}  }}\n"
        f"  std::string Make() const {{ return {answer}; }}\n}};"
    )


def _with_least_scene(source: Sequence[Piece], body: str) -> list[Piece]:
    """The scene keeps the members that the row uses, and goes if there are none."""
    code = body + "".join(piece.code for piece in reached(source, cxx.words(body)))
    used = set(re.findall(r"\bscene\.(\w+)", code))

    def least(piece: Piece) -> Piece:
        if piece.names == {"Scene"}:
            kept = _MEMBER_OF_SCENE.sub(lambda line: line[0] if line[1] in used else "", piece.code)
            return replace(piece, code=kept)
        if piece.names == {"Call"} and not used:
            kept = piece.code.replace("    scene = {};\n", "").replace("  Call() {\n  }\n", "")
            return replace(piece, code=kept)
        return piece

    return [least(piece) for piece in source]
