"""Reads and writes stored files. Each names its format and version; a bad one gets one line."""

import fcntl
import gzip
import io
import json
import os
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from devstate.model.errors import BadInput, DevstateError
from devstate.model.schema import Malformed

# The newest version of each format that has more than one.
VERSIONS = {"devstate-run": 3, "devstate-cases": 2, "devstate-expected": 2, "devstate-trace": 2}
MAX_BYTES = 64 << 20
MAX_LINE = 8 << 20
# A line that is not blank. Searching for these costs no memory, however many blank ones there are.
LINE = re.compile(r"\S.*")


@contextmanager
def or_fail(what: object, kind: type[DevstateError] = BadInput) -> Iterator[None]:
    """Turns an OSError into one line: `what`, and the system's reason."""
    try:
        yield
    except OSError as error:
        raise kind(f"{what}: {error.strerror}") from None


def read_bytes(path: Path, most: int) -> bytes:
    """The start of the file, unpacked if it is gzipped."""
    with or_fail(path), path.open("rb") as file:
        try:
            gzipped = file.peek(2).startswith(b"\x1f\x8b")
            return (gzip.GzipFile(fileobj=file) if gzipped else file).read(most)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise BadInput(f"{path}: truncated or damaged gzip file ({error})") from None


def read_text(path: Path) -> str:
    """The file's text, however an editor saved it."""
    data = read_bytes(path, MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise BadInput(f"{path}: larger than the limit of {MAX_BYTES >> 20} MiB")
    try:
        text = io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read()
    except UnicodeDecodeError as error:
        raise BadInput(f"{path}: not UTF-8 text (byte {error.start})") from None
    if not text or text.isspace():
        raise BadInput(f"{path}: the file is empty")
    start = 0
    while len(text) - start > MAX_LINE:
        if (end := text.rfind("\n", start, start + MAX_LINE + 1)) < 0:
            line = text.count("\n", 0, start) + 1
            raise BadInput(f"{path}:{line}: a line is over the limit of {MAX_LINE >> 20} MiB")
        start = end + 1
    return text


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise Malformed(f"{key!r:.60} stands twice")
    return mapping


# A key left twice by a merge would otherwise lose one of its values silently.
JSON = json.JSONDecoder(object_pairs_hook=_without_duplicates)


def first_value(text: str) -> tuple[Any, int]:
    """The JSON value that the text starts with, and where it ends."""
    start = len(text) - len(text.lstrip())
    # Every format starts with an object, so a list need not be read to be refused.
    return ([], start) if text.startswith("[", start) else JSON.raw_decode(text, start)


def refusal(where: object, error: Exception) -> BadInput:
    if not isinstance(error, json.JSONDecodeError):
        return BadInput(f"{where}: {error}")
    line = f"line {error.lineno}, " if "\n" in error.doc.strip() else ""
    return BadInput(f"{where}: truncated or not JSON ({line}column {error.colno}: {error.msg})")


@contextmanager
def parsing(where: object) -> Iterator[None]:
    """Turns whatever is wrong with the content into bad input that names the place."""
    try:
        yield
    except (ValueError, RecursionError) as error:
        raise refusal(where, error) from None


def unwrap(document: Any, kind: str) -> dict[str, Any]:
    """The document without its format and version, which must be ones that can be read."""
    found = document.get("format") if isinstance(document, dict) else None
    if found != kind:
        raise Malformed(f"not a {kind} file" + (f" but {found!r:.40}" if found else ""))
    version = document.get("version")
    if type(version) is not int or version < 1:
        raise Malformed("no valid format version")
    if version > VERSIONS.get(kind, 1):
        raise Malformed(f"format version {version} is newer than this devstate reads")
    return {key: value for key, value in document.items() if key not in ("format", "version")}


def wrap(kind: str, content: dict[str, Any]) -> dict[str, Any]:
    return {"format": kind, "version": VERSIONS.get(kind, 1), **content}


def read_document(path: Path, kind: str) -> dict[str, Any]:
    text = read_text(path)
    with parsing(path):
        return parse_document(text, kind)


def parse_document(text: str, kind: str) -> dict[str, Any]:
    # The first value alone tells a file of another kind from a damaged one.
    document, end = first_value(text)
    content = unwrap(document, kind)
    if text[end:].strip():
        raise json.JSONDecodeError("Extra data", text, end)
    return content


def json_line(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode() + b"\n"


def read_header_and_lines(path: Path) -> tuple[Any, Iterator[re.Match[str]]]:
    """The file's first value, and the lines after it that are not blank."""
    text = read_text(path)
    with parsing(path):
        header, end = first_value(text[:MAX_LINE])
    return header, LINE.finditer(text, end)


def place_of(path: Path, line: re.Match[str]) -> str:
    number = 1 + line.string.count("\n", 0, line.start())
    return f"{path}:{number}"


def lacks_line_end(line: re.Match[str]) -> bool:
    """If its writer was stopped, this is the line that was cut off."""
    return line.end() == len(line.string)


def _is_stream(path: Path) -> bool:
    """Such as /dev/null, /dev/stdout or a pipe, which a rename would destroy."""
    device = path.absolute().parent in (Path("/dev"), Path("/dev/fd"))
    return path.exists() and (device or not path.is_file())


def require_writable(report: Path | None, runs: list[Path | None]) -> None:
    """Finds out before the run, not after it."""
    if report is None:
        return
    if any(run and run.resolve() == report.resolve() for run in runs):
        raise BadInput(f"{report}: is another file of this check, and cannot be this report too")
    # The report is renamed into place, which would do away with a device or a pipe.
    if report.exists() and not report.is_file():
        raise BadInput(f"cannot write {report}: it is no regular file")
    folder = next(parent for parent in report.resolve().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise BadInput(f"cannot write {report}")


def remove_files(paths: Iterable[Path]) -> None:
    """Of a link, its target. A stream is left as it is."""
    for path in paths:
        with or_fail(f"cannot write {path}"):
            if not _is_stream(path):
                Path(os.path.realpath(path)).unlink(missing_ok=True)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Lets one process at a time read the folder's files and write them back."""
    lock = folder / ".lock"
    with or_fail(f"cannot write {folder}"):
        folder.mkdir(parents=True, exist_ok=True)
        while True:
            file = lock.open("a")
            fcntl.flock(file, fcntl.LOCK_EX)
            # Its last holder has removed the file that this process was waiting for.
            with suppress(FileNotFoundError):
                if os.path.samestat(os.fstat(file.fileno()), lock.stat()):
                    break
            file.close()
    with file:
        try:
            yield
        finally:
            lock.unlink(missing_ok=True)


def replace_files(texts: dict[Path, str]) -> None:
    """Writes all the new contents aside first, so that a full disk leaves the old ones whole."""
    drafts: dict[Path, Path] = {}
    try:
        for path, text in texts.items():
            data = text.encode(errors="backslashreplace")
            if _is_stream(path):
                with path.open("ab") as stream:
                    stream.write(data)
                continue
            target = Path(os.path.realpath(path))
            target.parent.mkdir(parents=True, exist_ok=True)
            drafts[target] = target.with_name(f".{target.name}.{os.getpid()}")
            drafts[target].write_bytes(data)
        for path, draft in drafts.items():
            draft.replace(path)
    except OSError as error:
        for draft in filter(os.path.exists, drafts.values()):
            draft.unlink()
        raise BadInput(f"cannot write {path}: {error.strerror}") from None
