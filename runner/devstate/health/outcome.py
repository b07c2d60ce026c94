"""What `devstate health` finds. Pure."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum

from devstate.model.errors import Exit
from devstate.model.stack import Node

# The positions of the GPUs that a copy goes from and to.
Link = tuple[int, int]


class Health(Enum):
    """Most serious first."""

    FAULTY = "faulty"
    UNKNOWN = "cannot tell"
    HEALTHY = "healthy"

    @property
    def exit(self) -> Exit:
        codes = {Health.FAULTY: Exit.DIFFERENT, Health.HEALTHY: Exit.AS_EXPECTED}
        return codes.get(self, Exit.NO_ANSWER)


@dataclass(frozen=True)
class Condition:
    verdict: Health
    cause: str = ""
    next_step: str = ""


WORKS = Condition(Health.HEALTHY)


@dataclass(frozen=True)
class Outcome:
    node: Node
    # Those of the node as a whole.
    problems: tuple[Condition, ...] = ()
    gpus: Mapping[int, Condition] = field(default_factory=dict)
    links: Mapping[Link, Condition] = field(default_factory=dict)
    # By stage.
    seconds: Mapping[str, float] = field(default_factory=dict)

    def name_of(self, position: int) -> str:
        gpu = self.node.gpus[position]
        return f"GPU {position} ({gpu.uuid or 'no UUID'}, {gpu.bus_id or 'no bus id'})"

    def troubles(self) -> Iterator[tuple[str, Condition]]:
        """Each unhealthy condition, most serious first, and its cause with its subject."""
        found = [("", problem) for problem in self.problems]
        found += [(f"{self.name_of(n)}: ", self.gpus[n]) for n in sorted(self.gpus)]
        for (source, target), condition in self.links.items():
            found.append((f"{self.name_of(source)} to {self.name_of(target)}: ", condition))
        for verdict in (Health.FAULTY, Health.UNKNOWN):
            yield from ((who + each.cause, each) for who, each in found if each.verdict is verdict)

    @property
    def verdict(self) -> Health:
        checked = Health.HEALTHY if self.gpus else Health.UNKNOWN
        return next((condition.verdict for _, condition in self.troubles()), checked)

    @property
    def cause(self) -> str:
        """One line, fit to be the reason for a drain."""
        causes = [cause for cause, each in self.troubles() if each.verdict is self.verdict]
        return "".join(causes[:1]) + f" (and {len(causes) - 1} more)" * (len(causes) > 1)
