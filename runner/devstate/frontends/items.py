"""Jobs as pytest items, and what passes between pytest's controller and its xdist workers.

PYTEST_DONT_REWRITE: the other plugins import this one first, which pytest would warn of.
"""

import json
import os
import pickle
import signal
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from devstate.check.session import Session
from devstate.judge import Verdict
from devstate.model import schema
from devstate.model.errors import NoAnswer
from devstate.model.results import Result
from devstate.report import summary
from devstate.report.text import printable
from devstate.system.orphans import end_with_parent

SESSION = pytest.StashKey[Session]()


class JobItem(pytest.Item):
    def __init__(self, *, name: str, **arguments: Any) -> None:
        super().__init__(name=name, **arguments)
        self.result: Result | None = None
        self.stopped = ""

    def runtest(self) -> None:
        session = self.config.stash[SESSION]
        try:
            self.result = session.run(self.name)
        except NoAnswer as error:
            self.stopped = printable(str(error))
            pytest.skip(self.stopped)
        judgement = session.judge(self.result)
        if judgement.fails or judgement.verdict is Verdict.BROKEN:
            details = summary.detail_lines(judgement, session, "./devstate")
            lines = [summary.headline(judgement, session), *details]
            pytest.fail("\n".join(map(printable, lines)), pytrace=False)
        message = printable(f"{judgement.verdict.value}: {judgement.note}")
        if judgement.verdict in (Verdict.NOT_RUN, Verdict.NEW):
            pytest.skip(message)
        if judgement.verdict is not Verdict.PASS:
            # pytest.xfail() would have a traceback rendered, which costs more than a probe.
            raise pytest.xfail.Exception(message, pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        case = self.config.stash[SESSION].jobs[self.name].case
        # Given the bare name, pytest would print its dot as "::", which is no id to type back in.
        return case.root / case.file, max(case.line - 1, 0), f"case {self.name}"


def result_in(report: pytest.TestReport) -> Result | None:
    encoded = getattr(report, "devstate_result", None)
    return None if encoded is None else schema.decode(Result, json.loads(encoded))


def stop_in(report: pytest.TestReport) -> str:
    """Why the run cannot go on, if this job found that."""
    return getattr(report, "devstate_stopped", "")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if call.when == "call" and isinstance(item, JobItem):
        # xdist carries a report's attributes to the controller, but only as valid Unicode.
        vars(report)["devstate_stopped"] = item.stopped
        if item.result:
            vars(report)["devstate_result"] = json.dumps(schema.encode(item.result))
    return report


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    if SESSION in node.config.stash:
        node.workerinput["devstate"] = (os.getpid(), pickle.dumps(node.config.stash[SESSION]))


def pytest_configure(config: pytest.Config) -> None:
    if handed := getattr(config, "workerinput", {}).get("devstate"):
        controller, session = handed
        # A worker's guards clean up when it dies, so it must not outlive the controller.
        end_with_parent(signal.SIGKILL)
        if os.getppid() != controller:
            os._exit(1)
        config.stash[SESSION] = pickle.loads(session)
