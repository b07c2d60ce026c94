"""What a function waits for, from made-up recordings."""

from dataclasses import replace

import pytest

from devstate.explain import changes
from devstate.model import expectations, waits
from devstate.model.expectations import Expectations, Record
from devstate.model.stack import Stack
from devstate.model.waits import Trait
from devstate.system.installation import CHECKOUT


def stack(name):
    gpu, driver, runtime = name.split("/")
    return Stack(gpu=gpu, libcuda=driver, cudart=runtime, driver_api="13.0")


def recorded(by_stack, function="cudaFree"):
    """On each stack the function has the traits given, and lacks the others."""
    cases = {}
    for table in (waits.WAITS_FOR, waits.HOLDS_UP):
        cases[f"{table}/{function}"] = {
            name: Record({t.reading: str(t in has).lower() for t in Trait if t.table == table})
            for name, has in by_stack.items()
        }
    return Expectations({name: stack(name) for name in by_stack}, cases)


@pytest.mark.parametrize(
    ("has", "traits", "blocks"),
    [
        ((), (), False),
        ((Trait.HOLDS_BACK,), (Trait.HOLDS_BACK,), False),
        ((Trait.OWN_STREAM,), (Trait.OWN_STREAM,), True),
        (tuple(Trait)[:4], (Trait.DEVICE, Trait.STALLS), True),
    ],
)
def test_the_widest_wait_is_named(has, traits, blocks):
    found = waits.of(recorded({"A/580/13.0": has}), "cudaFree")
    assert (found.traits, found.blocks) == (traits, blocks)
    assert ("without waiting" not in found.words) == blocks


def test_a_function_that_was_never_read_has_no_answer():
    known = recorded({"A/580/13.0": ()})
    known.cases[f"{waits.WAITS_FOR}/cuInit"] = {"A/580/13.0": Record({"(outcome)": "SIGSEGV"})}
    assert waits.of(known, "cudaMalloc") is None and waits.of(known, "cuInit") is None


def test_the_nearest_stack_answers_and_else_the_newest_that_its_driver_serves():
    known = recorded({"A/580/12.0": (), "A/580/12.9": (Trait.DEVICE,), "A/580/13.5": ()})
    assert waits.of(known, "cudaFree").stack == "A/580/12.9"
    assert not waits.of(known, "cudaFree", stack("B/570/12.2")).blocks
    assert waits.functions(known) == waits.having(known, Trait.DEVICE) == ["cudaFree"]
    assert waits.having(known, Trait.STALLS) == []


def test_a_change_is_put_down_to_the_version_that_brought_it():
    device = (Trait.DEVICE,)
    by_stack = {"A/580/11.8": (), "A/580/12.4": device, "A/580/13.0": device, "A/590/13.0": ()}
    assert list(changes.of_waiting("cudaFree", recorded(by_stack))) == [
        f"From runtime 12.4, it {Trait.DEVICE.words}.",
        f"From driver 590, it no longer {Trait.DEVICE.words}.",
    ]


def test_the_libraries_that_come_with_a_runtime_hide_no_change():
    known = recorded({"A/580/12.0": (), "A/580/13.0": (Trait.DEVICE,)})
    for name, each in known.stacks.items():
        known.stacks[name] = replace(each, library_versions={"cublas": each.cudart})
    [said] = changes.of_waiting("cudaFree", known)
    assert said.startswith("From runtime 13.0")


def test_a_difference_between_gpus_is_no_change_of_version():
    known = recorded({"A/580/12.0": (), "A/580/13.0": (), "B/580/13.0": (Trait.DEVICE,)})
    [said] = changes.of_waiting("cudaFree", known)
    assert "differs" in said and "13.0" not in said


def test_synchronising_on_an_event_is_not_told_as_a_call_that_returns():
    shipped = expectations.load(CHECKOUT / "expected")

    assert waits.of(shipped, "cudaEventSynchronize").blocks
    assert waits.of(shipped, "cuEventSynchronize").blocks
    assert not waits.of(shipped, "cudaEventQuery").blocks
