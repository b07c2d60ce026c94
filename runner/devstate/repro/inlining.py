"""Writes small helpers out where they are called, so that the CUDA calls stand in order. Pure.

It is meant for the shipped cases, which clang-format lays out. A call is left as it is wherever
the text does not show that its steps may move in front of its statement.
"""

import itertools
import re
import textwrap
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace

from devstate.model.counts import grouped
from devstate.repro import cxx
from devstate.repro.cxx import Piece
from devstate.repro.shaking import reached

# A function's own lines: its head, its return, its brace and a blank one.
_LINES_ROUND_STEPS = 4
_FUNCTION = re.compile(
    r"(?:inline |static )?(?P<type>[\w:<>* ]+) (?P<name>\w+)\((?P<parameters>[^{}()]*)\) \{"
    r"(?P<steps>.*?)(?:\s+return (?P<result>.*);)?\s*\}",
    re.DOTALL,
)
_OWNED = re.compile(r"\{(\w+), \[\]\([\w*]+ handle\) \{ (\w+)\(handle\); \}\}")
_PARAMETER = re.compile(r"(?P<type>[^=]*[ *&])(?P<name>\w+)(?: = (?P<default>.*))?")
_DECLARATION = re.compile(
    r"(?m)^ *(?:const )?(?P<type>[\w:]+(?:<.*?>)?(?: \w+)*[*&]*) (?P<name>\w+)(?: =|[{;(\[])"
)
# Steps that jump, repeat, keep state or hold a lambda.
_NOT_STRAIGHT = re.compile(r"\b(return|static|for|while|switch|goto)\b|#|\] ?[({=]")
# After one of these, a call may be made never, often or later.
_NOT_AT_ONCE = re.compile(r"\b(if|else|for|while|do|case|switch|static|decltype)\b|&&|\|\||[?\[]")
_LEAVES_BLOCK = re.compile(r"(?m)^ *(return|break|continue|throw)\b|std::move")
_DEVICE_LOOKUP = re.compile(
    r"(?m)^  REQUIRE_OK\(cuInit\(0\)\);\n  CUdevice (?P<name>\w+) = 0;\n"
    r"  REQUIRE_OK\(cuDeviceGet\(&(?P=name), (?P<ordinal>\w+)\)\);\n"
)
_WITH_DESTRUCTOR = {"std::async", "std::future", "std::thread", "std::unique_ptr"}


@dataclass(frozen=True)
class Helper:
    type: str
    parameters: tuple[re.Match[str], ...]
    steps: str
    result: str
    # The function that destroys the result, if the helper returns it as an Owned.
    destroy: str


def inlined(source: Sequence[Piece]) -> list[Piece]:
    """The source, in which each helper is written out at all of its calls, or else at none."""
    source = _without_shared_context(source)
    kept = reached(source, ())
    staying = {name for piece in kept if piece.wanted for name in piece.names}
    while True:
        written, tried = _attempt(kept, staying)
        survivors = [piece for piece in reached(written, ()) if piece.names & tried]
        if not survivors:
            changed = dict(zip(map(id, kept), written, strict=True))
            return [changed.get(id(piece), piece) for piece in source]
        # The last one may be all that keeps the others, which it calls.
        staying |= survivors[-1].names


def _without_shared_context(source: Sequence[Piece]) -> Sequence[Piece]:
    """The suite keeps a second context for its next case. Pushed just once, it is a new one."""
    pushes = "".join(piece.code for piece in reached(source, ())).count("PushSecondContext()")
    # The other one is its definition.
    if pushes != 2:
        return source
    once = re.compile(r"(?m)^(  \w[^\n{]*)PushSecondContext\(\)")
    return [replace(p, code=once.sub(r"\1NewContext()", p.code)) if p.wanted else p for p in source]


def with_destructor(kept: Sequence[Piece]) -> set[str]:
    """The types that may do something at the end of a scope, and the functions that return one."""
    names = set(_WITH_DESTRUCTOR)
    for piece in kept:
        type_ = piece.code.partition("(")[0] if piece.is_function else piece.code
        if "~" in type_ or not cxx.words(type_).isdisjoint(names):
            names |= piece.names
    return names


def _attempt(kept: Sequence[Piece], staying: Set[str]) -> tuple[list[Piece], set[str]]:
    """The pieces afterwards, and the names of the helpers that were written out where possible."""
    helpers: dict[str, Helper] = {}
    lasting = with_destructor(kept)
    everything = "\n".join(piece.code for piece in kept)
    written = []
    for piece in kept:
        # In a namespace, a helper's words might mean other things.
        is_global = piece.is_function and "namespace" not in "".join(piece.scope)
        if is_global and not piece.uses.isdisjoint(helpers):
            code = _with_calls_written_out(piece.code, helpers, lasting)
            piece = replace(piece, code=_with_each_device_once(code))
        written.append(piece)
        if is_global and piece.names - staying and (helper := _helper(piece, lasting)):
            name = min(piece.names)
            is_overloaded = sum(name in other.names for other in kept) > 1
            if not is_overloaded and _pays(helper, len(re.findall(rf"\b{name}\(", everything)) - 1):
                helpers[name] = helper
    return written, set(helpers)


def _pays(helper: Helper, calls: int) -> bool:
    """Whether the program gets no longer. Without its last Owned it loses that class too."""
    lines = helper.steps.count("\n")
    return bool(helper.destroy) or (calls - 1) * lines <= _LINES_ROUND_STEPS


def _helper(piece: Piece, lasting: Set[str]) -> Helper | None:
    """The function, if it is a few steps in a row that leave no object to destroy."""
    found = _FUNCTION.fullmatch(piece.code)
    if not found or "auto" in found["type"] or found["type"].startswith("template"):
        return None
    steps = textwrap.dedent(found["steps"].strip("\n")).strip()
    type_, result, destroy = found["type"], found["result"] or "", ""
    if owned := _OWNED.fullmatch(result):
        type_, result, destroy = type_.removeprefix("Owned<")[:-1], owned[1], owned[2]
    parameters = [_PARAMETER.fullmatch(each) for each in cxx.elements(found["parameters"])]
    if (
        not all(parameters)
        or _NOT_STRAIGHT.search(cxx.without_comments(f"{steps}\n{result}"))
        or ";" in result
        or not cxx.words(f"{type_} {steps}\n{result}").isdisjoint(lasting)
    ):
        return None
    steps = f"{steps}\n" if steps else ""
    return Helper(type_, tuple(filter(None, parameters)), steps, result, destroy)


def _with_calls_written_out(code: str, helpers: Mapping[str, Helper], lasting: Set[str]) -> str:
    """From the last call to the first, which is the order in which their results are destroyed."""
    calls = [
        token
        for before, token in itertools.pairwise(cxx.tokens(code))
        if token.text in helpers and code[token.end] == "(" and before.text not in (".", "->", "::")
    ]
    for call in reversed(calls):
        if new := _written_out(code, call, helpers[call.text], lasting):
            return _with_calls_written_out(new, helpers, lasting)
    return code


def _with_each_device_once(code: str) -> str:
    """Many helpers look up a device's handle, and a function needs it only once."""
    lookups = grouped(_DEVICE_LOOKUP.finditer(code), lambda lookup: lookup["ordinal"])
    names = {}
    for ordinal, (first, *later) in lookups.items():
        variables = [lookup["name"] for lookup in (first, *later)]
        is_overwritten = any(len(re.findall(rf"&{name}\b", code)) > 1 for name in variables)
        if is_overwritten or not ordinal.isdigit():
            continue
        names.update(dict.fromkeys(variables, min(variables)))
        for lookup in later:
            code = code.replace(lookup[0], "")
    return cxx.renamed(code, names)


def _statement_round(code: str, call: cxx.Token) -> tuple[int, int] | None:
    """Its start and end, if it has lines of its own and does nothing before or beside the call."""
    tokens = [token for token in cxx.tokens(code) if token.kind != "comment"]
    place = tokens.index(call)
    bounds = [n for n, t in enumerate(tokens) if t.text in (";", "{", "}") or t.kind == "directive"]
    first = max((n for n in bounds if n < place), default=-1) + 1
    last = min(n for n in bounds if n > place)
    start, end = tokens[first].start, tokens[last].start
    if first == 0 or tokens[last].text != ";" or code[:start].rpartition("\n")[2].strip():
        return None
    closed = cxx.closing(code, call.end) + 1
    before = re.sub(r'"[^"]*"|\.get\(\)', "", code[start : call.start])
    after = re.sub(r'"[^"]*"|\.(get|Release)\(\)', "", code[closed:end])
    return None if ")" in before or "(" in after or _NOT_AT_ONCE.search(before) else (start, end)


def _written_out(code: str, call: cxx.Token, helper: Helper, lasting: Set[str]) -> str | None:
    """The function with this one call written out. `lasting` names what has a destructor."""
    if not (statement := _statement_round(code, call)):
        return None
    start, end = statement
    closed = cxx.closing(code, call.end) + 1
    arguments = cxx.elements(code[call.end + 1 : closed - 1])
    before, after, rest = code[start : call.start], code[closed:end], code[end + 1 :]
    is_owned = bool(helper.destroy) and not after.startswith(".Release()")
    after = after.removeprefix(".Release()") if helper.destroy else after
    if sum("(" in argument for argument in arguments) > 1:
        return None

    types = {found["name"]: found["type"] for found in _DECLARATION.finditer(helper.steps)}
    is_variable = types.get(helper.result) == helper.type
    # In `const auto x = Helper();` the variable that the helper returns becomes x.
    target = None if after else _DECLARATION.fullmatch(before.rstrip())
    if target and target["type"] not in ("auto", helper.type):
        target = None
    named = {helper.result: target["name"]} if target and is_variable else {}
    steps, result = _bound(helper, arguments, types, named, cxx.words(code))

    if is_owned and not named:
        return None
    if named or (not before and not after and "(" not in result):
        last = ""
    elif target:
        last = f"{before.replace('auto ', f'{helper.type} ')}{result};\n"
    elif is_variable or helper.type in ("CUresult", "cudaError_t", "void"):
        stands_alone = is_variable or (before.rstrip()[-1:] in "(,=" and after[:1] in ",)")
        last = f"{before}{result if stands_alone else f'({result})'}{after};\n"
    else:
        return None

    indent = code[:start].rpartition("\n")[2]
    if is_owned:
        if not (ending := _destroyed(rest, result, helper.destroy, indent, lasting)):
            return None
        rest = ending
    return code[:start] + (steps.replace("\n", f"\n{indent}") + last).rstrip() + rest


def _bound(
    helper: Helper,
    arguments: Sequence[str],
    variables: Mapping[str, str],
    named: Mapping[str, str],
    taken: Set[str],
) -> tuple[str, str]:
    """Its steps and result, with the arguments put in and its variables given free names."""
    body = helper.steps + helper.result
    used = set(taken)

    def free(name: str) -> str:
        numbered = (f"{name}{number}" for number in itertools.count(2))
        chosen = next(each for each in itertools.chain([name], numbered) if each not in used)
        used.add(chosen)
        return chosen

    names = {name: named.get(name) or free(name) for name in variables}
    copies = ""
    for parameter, given in itertools.zip_longest(helper.parameters, arguments):
        name, value = parameter["name"], given or parameter["default"]
        if _may_stand_for(value, parameter, body):
            names[name] = value
        else:
            names[name] = free(name)
            copies += f"{parameter['type']}{names[name]} = {value};\n"
    return copies + cxx.renamed(helper.steps, names), cxx.renamed(helper.result, names)


def _may_stand_for(value: str, parameter: re.Match[str], body: str) -> bool:
    """Whether the argument means the same wherever the parameter stands."""
    name, type_ = parameter["name"], parameter["type"].strip()
    if not re.fullmatch(r'[\w.]+|"[^"]*"', value) or re.search(rf"&{name}\b|\b{name} \S?= ", body):
        return False
    if value.startswith('"'):
        return type_ == "const char*"
    if (type_ == "int" and value.isdigit()) or (type_.endswith("&") and "string" not in type_):
        return True
    # An argument of another type would show in a cast, a template, an overload or a member.
    return not re.search(rf"(sizeof |>\(|Launch\(.*|\b[A-Z][a-z]\w*\(){name}\b|\b{name}\.", body)


def _destroyed(rest: str, name: str, destroy: str, indent: str, lasting: Set[str]) -> str | None:
    """The code after an Owned's declaration, for a bare handle that is destroyed by hand."""
    end = cxx.closing("{" + rest, 0) - 1
    block = re.sub(rf"\b{name}\.get\(\)", name, rest[:end])
    block, released = re.subn(rf"(?m)^({indent}\S[^\n{{]*\b{name})\.Release\(\)", r"\1", block)
    block, dropped = re.subn(rf"(?m)^{indent}{name}\.Release\(\);.*\n", "", block)
    if re.search(rf"\b{name}\.", block) or _LEAVES_BLOCK.search(block):
        return None
    if released or dropped:
        return block + rest[end:]
    if not cxx.words(block).isdisjoint(lasting):
        return None
    return f"{block.rstrip()}\n{indent}{destroy}({name});\n{indent[2:]}{rest[end:]}"
