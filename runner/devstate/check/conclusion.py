"""What a whole run amounts to: its judgements, and the exit code that follows from them. Pure."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from devstate.check.session import Session
from devstate.judge import BASELINE, Judgement, Verdict
from devstate.model.errors import Exit
from devstate.model.results import Result, Scope


@dataclass(frozen=True)
class Conclusion:
    judgements: tuple[Judgement, ...]
    # Why this is not a whole answer.
    problems: tuple[str, ...]
    # Selected cases that have no result.
    unfinished: tuple[str, ...] = ()

    @property
    def compared(self) -> int:
        return sum(judgement.compared for judgement in self.judgements)

    @property
    def counts(self) -> dict[Verdict, int]:
        counts = Counter(judgement.verdict for judgement in self.judgements)
        return {verdict: counts[verdict] for verdict in Verdict if counts[verdict]}

    @property
    def exit(self) -> Exit:
        if any(judgement.fails for judgement in self.judgements):
            return Exit.DIFFERENT
        return Exit.NO_ANSWER if self.problems else Exit.AS_EXPECTED


def conclude(
    session: Session, selected: Collection[str], results: Iterable[Result], stopped: str = ""
) -> Conclusion:
    """`stopped` says what cut the run short, if anything did."""
    judgements = tuple(sorted(map(session.judge, results), key=lambda j: j.result.id))
    unfinished = tuple(sorted(set(selected) - {j.result.id for j in judgements}))
    problems = list(session.problems)
    if unfinished or stopped:
        problems.append(f"{stopped or 'the run stopped'}, with {len(unfinished)} case(s) to go")
    if broken := sum(j.verdict is Verdict.BROKEN for j in judgements):
        problems.append(f"{broken} case(s) broken")
    if survivors := sorted(pid for j in judgements for pid in j.result.survivors):
        problems.append(f"processes outlived SIGKILL: {', '.join(map(str, survivors))}")
    if not any(j.compared for j in judgements):
        problems.append("nothing was compared")
    elif not problems and session.options.gpus and _no_gpu_case_ran(session, judgements):
        problems.append("none of the selected cases that need a GPU ran")
    elif session.standard.baseline and not any(j.against == BASELINE for j in judgements):
        problems.append("the baseline ran none of the selected cases")
    return Conclusion(judgements, tuple(problems), unfinished)


def _no_gpu_case_ran(session: Session, judgements: Iterable[Judgement]) -> bool:
    on_gpu = (Scope.GPU, Scope.GPUS)
    results = [j.result for j in judgements if session.jobs[j.result.id].case.scope in on_gpu]
    return bool(results) and not any(result.ran for result in results)
