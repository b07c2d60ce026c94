"""Splits C++ source into its top-level pieces. Pure.

This is no parser: it counts brackets, and knows the few shapes of declaration that cases use.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple

_TOKEN = re.compile(
    r"""(?P<comment>//[^\n]*|/\*.*?\*/)
      | (?P<directive>^[ \t]*\#(?:\\\n|[^\n])*)
      | (?P<string>R"(?P<mark>\w*)\(.*?\)(?P=mark)"|"(?:\\.|[^"\\])*")
      | (?P<literal>'(?:\\.|[^'\\])+'|[0-9][\w.']*)
      | (?P<word>[A-Za-z_]\w*)
      | (?P<sign>->|::|\S)""",
    re.VERBOSE | re.MULTILINE | re.DOTALL,
)
OPENERS, CLOSERS = ("(", "[", "{"), (")", "]", "}")
_BLOCK = re.compile(r'((?:inline\s+)?namespace(?:\s+[\w:]+)?|extern\s+"C")\s*\{')
# What follows a brace in the middle of a function: one of an initialiser, or of a try.
_GOES_ON = re.compile(r"\s*(?:[;,{]|catch\b)")
_TYPE = re.compile(r"(?:struct|class|union|enum(?: class)?) ?(\w*)(?: final)? ?[:{;]")
_NO_PART_OF_NAME = re.compile(r"^template ?<.*?>\s(?=\w|\[)|\[\[.*?\]\]|__attribute__\(\(.*?\)\)")


class Token(NamedTuple):
    kind: str
    text: str
    start: int
    end: int


def tokens(text: str) -> Iterator[Token]:
    for match in _TOKEN.finditer(text):
        yield Token(match.lastgroup or "", match[0], match.start(), match.end())


@cache
def words(text: str) -> frozenset[str]:
    """The names that code uses, less those of members. Standard ones keep their `std::`."""
    found: set[str] = set()
    before = ["", ""]
    for token in tokens(text):
        if token.kind == "directive":
            found |= words(token.text.replace("#", " "))
        elif token.kind == "word" and before == ["std", "::"]:
            found.add(f"std::{token.text}")
        elif token.kind == "word" and not _leads_to_member(*before):
            found.add(token.text)
        before = [before[1], token.text]
    return frozenset(found)


def _leads_to_member(first: str, second: str) -> bool:
    """Three dots do not, and an arrow after a bracket may lead to a lambda's return type."""
    return (second == "." and first != ".") or (second == "->" and first not in (")", "]"))


def comment(line: str) -> str:
    """A backslash at the end would carry it over the next line."""
    return re.sub(r"\\$", r"\\.", f"// {line}".rstrip())


@cache
def without_comments(text: str) -> str:
    return _TOKEN.sub(lambda token: "" if token["comment"] else token[0], text)


def renamed(text: str, names: Mapping[str, str]) -> str:
    """With other text in place of these variables. Members of the same names stay."""

    def one(token: re.Match[str]) -> str:
        is_member = text.endswith((".", "->", "::"), 0, token.start())
        return token[0] if is_member else names.get(token[0], token[0])

    return _TOKEN.sub(one, text)


def strings(text: str) -> list[str]:
    return [token.text[1:-1] for token in tokens(text) if token.kind == "string"]


def closing(text: str, opening: int) -> int:
    """Where the bracket at `opening` is closed."""
    depth = 0
    for token in tokens(text[opening:]):
        depth += (token.text in OPENERS) - (token.text in CLOSERS)
        if depth == 0:
            return opening + token.start
    raise ValueError("a bracket is never closed")


def elements(text: str) -> list[str]:
    """The parts of a list between its commas, without the comments and directives between them."""
    found: list[str] = []
    depth, start, end = 0, None, 0
    for token in tokens(text + "\n,"):
        if depth == 0 and token.text == ",":
            found += [] if start is None else [text[start:end]]
            start = None
        elif token.kind not in ("comment", "directive"):
            depth += (token.text in OPENERS) - (token.text in CLOSERS)
            start, end = token.start if start is None else start, token.end
    return found


@dataclass(frozen=True)
class Piece:
    """A declaration or a directive."""

    code: str
    # The comment directly above it.
    comment: str = ""
    # What encloses it, outermost first: `namespace devstate {`, `extern "C" {`, `#if ...`.
    scope: tuple[str, ...] = ()
    # It stands in a case's own files, and not in the harness.
    editable: bool = False
    # It is kept although nothing names it.
    wanted: bool = False

    def outside(self, openers: Collection[str]) -> "Piece":
        scope = tuple(opener for opener in self.scope if opener not in openers)
        return self if scope == self.scope else replace(self, scope=scope)

    @cached_property
    def namespaces(self) -> list[str]:
        """The names of those that it stands in. A macro knows none."""
        if self.code.startswith("#"):
            return []
        return re.findall(r"namespace ([\w:]+) \{", " ".join(self.scope))

    @cached_property
    def head(self) -> str:
        """The code before its first brace, without attributes and template arguments."""
        head = _NO_PART_OF_NAME.sub("", " ".join(self.code.partition("{")[0].split())).strip()
        head = re.sub(r"\boperator ?(?:\(\)|\"\" ?\w+|[^\w( ]+)", "operator", head)
        while (shorter := re.sub(r"<[^<>]*>", "", head)) != head:
            head = shorter
        return head

    @property
    def is_type(self) -> bool:
        return bool(_TYPE.match(self.head + "{"))

    @property
    def is_function(self) -> bool:
        """With a body."""
        has_parameters = re.match(r"(?!#)[^=]*\(", self.head)
        return bool(has_parameters) and "{" in self.code and self.code.rstrip(";").endswith("}")

    @property
    def is_prototype(self) -> bool:
        return bool(re.match(r"(?!#)[^=]*\(", self.head)) and "{" not in self.code

    @cached_property
    def uses(self) -> frozenset[str]:
        return words(self.code)

    @cached_property
    def names(self) -> frozenset[str]:
        """What it declares."""
        if self.code.startswith("#"):
            return frozenset(re.findall(r"^#define (\w+)", self.code))
        head = self.head + "{"
        if declared := _TYPE.match(head):
            listed, _, variable = self.code.partition("{")[2].rpartition("}")
            plain_enum = head.startswith("enum") and not head.startswith("enum class")
            enumerators = elements(listed) if plain_enum else []
            names = [declared[1], *(re.split(r"\W", e)[0] for e in enumerators), *words(variable)]
            return frozenset(filter(None, names))
        # A member that is defined outside its class goes wherever the class goes.
        pattern = r"^[^(=\[{;]*?(?:(\w+)::~?)?(\w+) ?(?:[=\[{;]|\((?!\*)|\(\*(?=\w))"
        found = re.match(pattern, head)
        member = found and not head.startswith("using ")
        return frozenset(filter(None, found.groups()[not member :] if found else ()))

    @cached_property
    def included(self) -> str:
        """The header of an #include, with its quotes or angle brackets."""
        return "".join(re.findall(r'^#include ("[^"]*"|<[^>]*>)', self.code))


def pieces(text: str) -> list[Piece]:
    found: list[Piece] = []
    scope: list[str] = []
    comment: list[Token] = []
    start, depth, skip_to = None, 0, 0
    for token in tokens(text):
        if token.start < skip_to:
            continue
        if start is None:
            if comment and text.count("\n", comment[-1].end, token.start) > 1:
                comment = []
            if token.kind == "comment":
                starts_line = text[token.start - 1 : token.start] in ("", "\n")
                comment += [token] if starts_line and "clang-format" not in token.text else []
                continue
            above, comment = "".join(f"{line.text}\n" for line in comment), []
            if block := _BLOCK.match(text, token.start):
                scope.append(" ".join(block[1].split()) + " {")
                skip_to = block.end()
            elif token.text == "}":
                scope.pop()
            elif token.kind == "directive":
                directive = re.sub(r"^\s*#\s*(\w+)[ \t]*", r"#\1 ", token.text).strip()
                if not _follow_condition(directive, scope):
                    found.append(Piece(directive, above, tuple(scope)))
            else:
                start = token.start
        if start is not None:
            depth += (token.text in OPENERS) - (token.text in CLOSERS)
            if depth == 0 and token.text in (";", "}"):
                piece = Piece(text[start : token.end], above, tuple(scope))
                if token.text == ";" or (piece.is_function and not _GOES_ON.match(text, token.end)):
                    if piece.code != ";":
                        found.append(piece)
                    start = None
    if start is not None or scope:
        raise IndexError("a declaration or a scope never ends")
    return found


def _follow_condition(directive: str, scope: list[str]) -> bool:
    """Enters or leaves a branch of an #if. Says whether the directive was one that does."""
    word, _, rest = directive.partition("//")[0].strip().partition(" ")
    conditions = {"#if": rest, "#ifdef": f"defined({rest})", "#ifndef": f"!defined({rest})"}
    if word in conditions:
        scope.append(f"#if {conditions[word]}")
    elif word in ("#else", "#elif"):
        # Only the branch's own condition is turned, which is the last one of a chain.
        earlier, _, last = scope.pop().removeprefix("#if ").rpartition("  && ")
        turned = [*filter(None, [earlier]), f"!({last})", *([f"({rest})"] if rest else [])]
        scope.append("#if " + "  && ".join(turned))
    elif word == "#endif":
        scope.pop()
    else:
        return False
    return True


def joined(kept: list[Piece]) -> str:
    """Source text again, with each scope opened only where something stands in it."""
    lines: list[str] = []
    scope: tuple[str, ...] = ()
    previous = Piece("")
    for piece in (*kept, Piece("")):
        while scope != piece.scope[: len(scope)]:
            lines.append("#endif" if scope[-1].startswith("#") else "}")
            scope = scope[:-1]
        if not _belong_together(previous, piece):
            lines.append("")
        lines += [*piece.scope[len(scope) :], piece.comment + piece.code]
        scope, previous = piece.scope, piece
    return "\n".join(lines).strip("\n") + "\n"


def _belong_together(first: Piece, second: Piece) -> bool:
    """Includes do, and one-liners, and a function with its variable or its macros."""
    if second.comment or bool(first.included) != bool(second.included):
        return False
    if second.included:
        return True
    if first.scope != second.scope:
        return False
    if second.code.startswith("#define"):
        return first.code.startswith("#define") or not first.names.isdisjoint(second.uses)
    if first.code.startswith("#") or "\n" in first.code:
        return False
    is_its_variable = not first.is_function and not first.names.isdisjoint(second.uses)
    return "\n" not in second.code or is_its_variable
