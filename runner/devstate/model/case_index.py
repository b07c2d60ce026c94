"""Finds the case for a recorded id, whether or not this build holds it, and counts cases."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace

from devstate.model.catalogue import Case, Tables, tables_of
from devstate.model.counts import grouped
from devstate.model.ids import JobId, table_of


def case_for(job_id: str, cases: Mapping[str, Case]) -> Case | None:
    """A table that is not built is listed without its rows, and so stands for each of them."""
    id_ = JobId.parse(job_id)
    if case := cases.get(id_.case):
        return case
    table = cases.get(id_.table)
    return replace(table, id=id_.case) if table and table.needs.unbuilt else None


def covering(job_ids: Iterable[str], cases: Iterable[Case]) -> dict[str, Case]:
    """The cases, with the rows among `job_ids` in the place of their unbuilt table.

    Ids that the catalogue does not know at all come last, as cases with no claim.
    """
    listed = {case.id: case for case in cases}
    wanted = {JobId.parse(job_id).case for job_id in job_ids}
    unlisted = {case_id: case_for(case_id, listed) for case_id in sorted(wanted - listed.keys())}
    rows = grouped(filter(None, unlisted.values()), lambda row: row.table)
    unknown = [Case(case_id, "") for case_id, row in unlisted.items() if not row]
    found: list[Case] = []
    for case in listed.values():
        if case.id in wanted or case.id not in rows:
            found.append(case)
        found += rows.get(case.id, [])
    return {case.id: case for case in (*found, *unknown)}


def with_rows(tables: Tables, job_ids: Iterable[str]) -> Tables:
    """As `covering`, for a look-up, which makes no other case than it has to."""
    rowless = (t for t in tables.values() if t.id in t and t.code.startswith("PROBE_TABLE"))
    if not (unbuilt := {table.id: table.first for table in rowless}):
        return tables
    rows = covering((id_ for id_ in job_ids if table_of(id_) in unbuilt), unbuilt.values())
    return {**tables, **tables_of(rows.values())}


def count_by_area(cases: Iterable[Case]) -> Counter[str]:
    """A table counts as one case, however many rows it has."""
    return Counter(area for area, _ in {(case.area, case.table) for case in cases})
