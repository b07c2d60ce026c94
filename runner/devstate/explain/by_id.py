"""What `explain` tells of a case, a row or a table: its answer, needs, code and history."""

import argparse
import shlex
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence

from devstate.explain import terminal
from devstate.model import catalogue, expectations, functions
from devstate.model.catalogue import Case, Tables
from devstate.model.counts import collected
from devstate.model.expectations import Expectations
from devstate.model.functions import Function
from devstate.model.ids import FRAMEWORKS, SWEEP, JobId, area_of, table_of
from devstate.model.results import NOT_TAKEN, OUTCOME, SIGNATURE
from devstate.model.stack import version_of
from devstate.output import answers, lookup
from devstate.probing import plan
from devstate.system.installation import Installation


def lines(
    wanted: str, tables: Tables, installation: Installation, arguments: argparse.Namespace
) -> Iterator[str]:
    folders = {"Recorded": installation.expected}
    if arguments.expected:
        folders[f"Recorded in {arguments.expected}"] = arguments.expected
    recorded = {title: expectations.load(folder, [SWEEP]) for title, folder in folders.items()}
    evidence = catalogue.load_evidence(installation.evidence)
    table: Mapping[str, Case] = tables.get(table_of(wanted), {})
    if wanted in tables and (rows := lookup.rows_of(wanted, [*table.values()])):
        yield from _answer(wanted, rows, [*recorded.values()], evidence)
        yield from _table(rows)
        yield from _evidence(evidence.get(wanted))
        return
    named = table.get(wanted.partition("[")[0])
    # Only the near misses of a wrong id take all the cases.
    job = lookup.find(wanted, [named] if named else catalogue.cases_of(tables))
    name = job.case.function
    listed = functions.load(installation.probes) if name and not job.case.own else {}
    yield from _answer(job.id, [job.case], [*recorded.values()], evidence)
    yield from _case(job, listed.get(name), arguments.program)
    for title, values in recorded.items():
        yield from history(title, job.id, values)
    yield from _evidence(evidence.get(job.case.id) or evidence.get(job.case.table))


def _evidence(found: tuple[str, str] | None) -> Iterator[str]:
    if found:
        yield from ("", *textwrap.wrap(f"Public evidence: {found[0]}", 100))
        yield from (f"  {source}" for source in found[1].split("; "))


def _field(label: str, values: Iterable[str]) -> Iterator[str]:
    for number, value in enumerate(values):
        yield f"{'' if number else label:<12}{value}"


def _answer(
    title: str, cases: Sequence[Case], recorded: Sequence[Expectations], evidence: answers.Evidence
) -> Iterator[str]:
    """From the shipped recordings, or else from the user's."""
    said = [answers.of(cases, each, evidence, JobId.parse(title).repeat) for each in recorded]
    return terminal.statement(title, next((each for each in said if each.ran), said[0]))


def _declared(cases: Sequence[Case]) -> Iterator[str]:
    kinds = dict.fromkeys(kind for case in cases for kind in case.kinds)
    yield from _field("kinds", [", ".join(kinds)])
    yield from _field("promised in", dict.fromkeys(s for case in cases for s in case.documented))
    ranges = [lookup.range_in_words(case) for case in cases if case.documented] or [[]]
    yield from _field("  only with", (c for c in ranges[0] if all(c in each for each in ranges)))
    yield from _field("implied in", dict.fromkeys(s for case in cases for s in case.implied))
    yield from _field("disowned in", dict.fromkeys(s for case in cases for s in case.undefined))
    yield from _field("symptoms", dict.fromkeys(s for case in cases for s in case.symptoms))


def _code(case: Case) -> Iterator[str]:
    yield from ("", f"{case.file}:{case.line}")
    yield from (f"  {line}".rstrip() for line in case.code.splitlines())


def _table(rows: Sequence[Case]) -> Iterator[str]:
    yield from _declared(rows)
    yield from _code(rows[0])
    if rows[0].function:
        yield from ("", f"It has {len(rows)} rows, such as {rows[0].id}.")
        return
    yield from ("", f"Each of its {len(rows)} rows has needs and a history of its own:")
    yield from (f"  {row.id}" for row in rows)


def _call(function: Function, job_id: str) -> Iterator[str]:
    call = f"{function.name}({', '.join(function.arguments)})"
    yield from _field("function", [function.prototype])
    yield from _field("call" if function.invalid else "valid call", [call])
    yield from _field("  not valid", filter(None, [function.invalid]))
    yield from _field("situation", [functions.situation_of(job_id)])


def _case(job: plan.Job, function: Function | None, program: str) -> Iterator[str]:
    yield from _declared([job.case])
    yield from _call(function, job.id) if function else ()
    yield from _field("needs", lookup.needs_in_words(job) or ["no GPU"])
    others = [] if job.variant else list(plan.expand([job.case], 1))[1:]
    repeats = [JobId.parse(other.id).repeat for other in others]
    yield from _field("varies with", lookup.modes_in_words(job.case))
    yield from _field("repeats", [" ".join(repeats)] if repeats else [])
    flags = ["--allow-faults"] if job.case.needs.faults else []
    if not job.case.needs.gpus:
        flags += ["--gpus", "0"]
    yield from _field("run it", [shlex.join([program, "check", "--id", job.id, *flags])])
    yield from _code(job.case)


def history(title: str, job_id: str, recorded: Expectations) -> Iterator[str]:
    """Each value of each reading, with the stacks that showed it, oldest first, and then costs."""
    records = recorded.cases.get(job_id, {})

    def age(name: str) -> tuple[object, ...]:
        stack = recorded.stacks[name]
        return version_of(stack.cudart), version_of(stack.libcuda), name

    stacks = sorted(records, key=age)
    yield from ("", f"{title} on {', '.join(stacks) or 'no stack'}")
    names = {name for record in records.values() for name in record.readings}
    for name in sorted(names, key=lambda name: (name != OUTCOME, name)):
        values = collected((records[s].readings.get(name, NOT_TAKEN), s) for s in stacks)
        if name == SIGNATURE and area_of(job_id) != FRAMEWORKS:
            sides = " | ".join(", ".join(on) for on in values.values())
            if len(values) > 1:
                yield f"  the prototype differs between {sides}"
        elif len(values) == 1:
            yield f"  {name} = {next(iter(values))}"
        else:
            yield f"  {name} differs:"
            yield from (f"    {value}  on {', '.join(on)}" for value, on in values.items())
    figures = recorded.costs.get(job_id, {})
    for stack in sorted(figures, key=age):
        costs = (f"{name} takes {cost}" for name, cost in figures[stack].items())
        yield f"  on {stack}: {', '.join(costs)}"
    reasons = collected((records[stack].reason, stack) for stack in stacks)
    yield from (f"  known on {', '.join(on)}: {why}" for why, on in reasons.items() if why)
