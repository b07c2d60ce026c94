"""Exit codes, and the errors that end a command with one."""

from enum import IntEnum


class Exit(IntEnum):
    AS_EXPECTED = 0
    DIFFERENT = 1
    BAD_INPUT = 2
    NO_ANSWER = 3
    FAULT = 4


class DevstateError(Exception):
    """Its message names the cause, and is all that the user sees."""

    code = Exit.FAULT


class BadInput(DevstateError):
    code = Exit.BAD_INPUT


class NoAnswer(DevstateError):
    code = Exit.NO_ANSWER
