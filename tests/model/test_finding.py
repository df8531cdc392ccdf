"""The finder of steps, on generated programs and on any launches at all."""

from collections import Counter

import numpy as np
import pyarrow as pa
from generated import NO_NAMES, TRAITS, outline_of, verdict, whole_steps
from hypothesis import given, settings
from hypothesis import strategies as st

from warphouse._model.finding.chance import is_chance
from warphouse._model.finding.launched import Launched, Trait
from warphouse._model.finding.marks import MarkNames, ProcessMarks
from warphouse._model.finding.outline import find_outline
from warphouse._model.finding.steps import _outer_ranges
from warphouse._model.finding.timing import HostTimes
from warphouse._model.finding.turns import TRAIN
from warphouse._model.finding.unmarked import by_evidence

PROGRAMS = 400


def test_generated_programs_give_their_steps():
    verdicts = Counter(map(verdict, range(PROGRAMS)))
    assert verdicts["right"] >= 0.95 * PROGRAMS and verdicts["wrong"] < 0.01 * PROGRAMS, verdicts


KERNEL_TRAITS = st.lists(st.sets(st.sampled_from(list(Trait)), max_size=2), min_size=6, max_size=6)
BODIES = st.lists(st.tuples(st.lists(st.integers(0, 5), max_size=7), st.integers(1, 5)), max_size=4)
FLAGS = [name for name in NO_NAMES.names if name.startswith(("is_", "ends_"))]
NAMES = st.lists(st.sets(st.sampled_from([*FLAGS, "served"]), max_size=2), min_size=3, max_size=3)
RANGES = st.lists(
    st.tuples(st.integers(0, 400), st.integers(0, 150), st.integers(1, 2), st.integers(0, 2)), max_size=10
)


def process_marks(flags, ranges):
    named = [
        dict.fromkeys(own, 1)
        | {"stem_id": number, "name": "a", "phase": "a", "step_kind": "decode" if "served" in own else None}
        for number, own in enumerate(flags)
    ]
    columns = pa.schema(dict.fromkeys(["start_ns", "duration_ns", "thread_id", "name_id"], pa.int64()))
    rows = pa.Table.from_pylist([dict(zip(columns.names, each, strict=True)) for each in ranges], columns)
    names = MarkNames(pa.Table.from_pylist(named, NO_NAMES))
    return ProcessMarks(lambda function: [function(rows)], names, Counter(each[3] for each in ranges), 600)


@settings(max_examples=300)
@given(KERNEL_TRAITS, BODIES, st.integers(1, 4), st.integers(1, 3), NAMES, RANGES, st.booleans())
def test_any_launches_give_steps_in_order(traits, bodies, turns, per_call, flags, ranges, has_pattern):
    """A fault here would stop a whole warehouse from opening."""
    tokens = np.array([token for body, times in bodies for token in body * times] * turns, np.int32)
    calls = 5 + 4 * (np.arange(len(tokens)) // per_call)
    bits = np.array([sum(own) for own in traits], np.uint16)
    launched = Launched(calls, tokens, bits[tokens], (tokens % 3).astype(np.float16))
    host = HostTimes(calls, 0, calls[:0], calls[:0])
    outline = find_outline(launched, process_marks(flags, ranges), host, has_pattern=has_pattern)
    assert (np.diff(outline.steps.periods.starts) >= 0).all()
    assert all((level.starts <= level.ends).all() and len(level.names) == len(level.starts) for level in outline.levels)


def steps_of(names, backward=(), pause_after_first=0):
    """Each whole step's kind and launches."""
    tokens = np.unique(names, return_inverse=True)[1].astype(np.int32)
    traits = [TRAITS.get(name, Trait(0)) | Trait.TORCH | Trait.BACKWARD * (name in backward) for name in names]
    calls = 5000 * np.arange(len(names))
    calls[1:] += pause_after_first
    launched = Launched(calls, tokens, np.array(traits, np.uint16), np.ones(len(names), np.float16))
    return [(step.kind, step.after - step.first) for step in whole_steps(launched)]


MODEL = ["conv", "cat", *["norm", "gemm", "attention", "gemm", "add"] * 4, "norm", "gemm"]


def test_a_launch_that_is_also_made_between_two_runs_of_the_loop_does_not_hide_it():
    one_image = ["noise", *[*MODEL, "scale", "noise", "add"] * 6, "clamp"]
    assert [kind for kind, _ in steps_of(one_image * 2)].count("eval") == 12


def drawn(random, kernels, count):
    return [f"kernel {number}" for number in random.integers(kernels, size=count)]


def test_launches_in_random_order_seldom_have_steps():
    random = np.random.default_rng(0)
    sizes = [(4, 300), (4, 3000), (11, 100), (30, 300)] * 25
    assert sum(bool(steps_of(drawn(random, kernels, count))) for kernels, count in sizes) <= 5


def assert_steps_are(turns):
    """The last is not judged, since the capture's end may have cut it."""
    found = steps_of([name for turn in turns for name in turn])
    assert found[: len(turns) - 1] == [("other", len(turn)) for turn in turns[:-1]]


def test_turns_of_uneven_length_are_steps_if_their_order_recurs():
    assert_steps_are([["source", *["relax"] * count] for count in (2, 90, 40, 7)])
    assert_steps_are([["source", "bounds", "reset", *["spmv", "dot", "axpy"] * count] for count in (2, 90, 40, 7)])


def test_long_turns_of_few_kernels_are_no_chance_if_they_share_a_long_sequence():
    random = np.random.default_rng(0)
    formula = random.integers(4, size=600)

    def is_chance_with(body):
        turns = [[4, edge, *body(count), edge] for edge, count in enumerate((600, 300, 450, 200))]
        tokens = np.concatenate(turns).astype(np.int32)
        return is_chance(tokens, np.flatnonzero(tokens == 4))

    assert not is_chance_with(lambda count: formula[:count])
    assert is_chance_with(lambda count: random.integers(4, size=count))


def test_turns_with_fixed_ends_are_steps_whatever_lies_between():
    random = np.random.default_rng(0)
    assert_steps_are([["source", *drawn(random, 4, count), "tally"] for count in (60, 25, 80, 41, 70)])
    chosen = ["flip jitter gray", "crop blur turn", "flip blur turn gray", "crop jitter blur gray", "jitter blur"]
    assert steps_of([name for each in chosen for name in ["decode", *each.split(), "normalize"]])


def test_turns_of_even_length_are_steps_whatever_their_order():
    random = np.random.default_rng(0)
    assert_steps_are([["reset", *drawn(random, 6, count)] for count in (100, 104, 97, 101, 99)])
    from_threads = ["pack", "solve", "unpack", "swap"] * 2
    assert_steps_are([["reset", *random.permutation(from_threads)] for _ in range(24)])


def test_chores_with_two_periods_are_no_outer_loops():
    turns = [
        ["sort", "gather", "permute"] * (turn % 5 == 0)
        + ["force", "kick", "drift", "wrap"]
        + ["energy"] * (turn % 4 == 3)
        for turn in range(22)
    ]
    assert len(steps_of([name for turn in turns for name in turn])) == 22


def test_validation_before_the_first_update_and_after_the_last_is_found():
    training = [*MODEL, "loss", "fill", *["grad"] * 30, "adam"]
    epoch = training * 3 + [*MODEL, "accuracy"] * 2
    names = [*MODEL, "accuracy"] * 2 + epoch * 2 + ["fill"]
    assert [kind for kind, _ in steps_of(names, {"grad"})] == ["eval"] * 2 + (["train"] * 3 + ["eval"] * 2) * 2


def test_a_barrier_before_the_first_step_is_set_up():
    step = [*MODEL, "loss", "fill", *["grad"] * 30, "adam"]
    names = ["barrier", *step * 4]
    assert steps_of(names, {"grad"}, pause_after_first=10**8) == [("train", len(step))] * 4


def test_a_recurrent_network_s_long_sequences_are_not_validation():
    def step(length):
        return [*["gemm", "gemm", "cell", "add"] * length, "fill", *["cell_grad", "conv", "conv"] * length, "adam"]

    steps = [step(length) for length in (12, 20, 9, 15, 18)]
    found = steps_of([name for each in steps for name in each], {"cell_grad", "conv"})
    assert found == [("train", len(each)) for each in steps]


def test_a_step_whose_update_was_skipped_is_a_step():
    steps = [[*MODEL, "loss", *["grad"] * 30, "unscale", *["adam"] * (number != 3)] for number in range(8)]
    found = steps_of([name for each in steps for name in each], {"grad"})
    assert found == [("train", len(each)) for each in steps]


def test_a_beam_search_has_a_step_for_each_token_and_a_router_has_none():
    assert len(steps_of(["embed", *MODEL[2:], "softmax", "topk", "gather", "topk"] * 5)) == 5
    assert steps_of(["embed", *["norm", "attention", "norm", "gemm", "topk", "gemm"] * 6, "norm", "gemm"]) == []


def test_the_wait_for_a_request_is_in_no_whole_step():
    one_pass = ["embed", *MODEL[2:], "argmax"]
    names, size = one_pass * 8, len(one_pass)
    tokens = np.unique(names, return_inverse=True)[1].astype(np.int32)
    places = np.arange(len(names))
    calls = 5000 * places + 10**9 * (places >= 4 * size)
    traits = np.array([TRAITS.get(name, 0) for name in names], np.uint16)
    widths = np.where(places // size % 4 == 0, 9, 2).astype(np.float16)
    steps = outline_of(Launched(calls, tokens, traits, widths)).steps
    lengths = steps.periods.ends - steps.periods.starts
    assert steps.is_whole.tolist() == [True] * 4 + [False] + [True] * 4
    assert lengths[steps.is_whole].max() <= 5000 * (size + 1)


def test_the_replays_of_a_training_graph_are_the_steps_and_not_its_eager_warm_up():
    forward, backward, update = [Trait.HEAVY, Trait.NORM] * 2, [Trait.HEAVY, Trait.GRADIENT] * 2, [Trait.UPDATE] * 2
    eager = [*forward, *(trait | Trait.BACKWARD for trait in backward), *update]
    traits = np.array(3 * eager + 8 * [*forward, *backward, *update], np.uint16)
    calls = np.append(10 * np.arange(30), np.repeat(300 + 100 * np.arange(8), 10))
    launched = Launched(calls, np.tile(np.arange(10, dtype=np.int32), 11), traits, np.zeros(110, np.float16))
    turns = by_evidence(launched).turns
    assert turns.cuts[:-1][turns.is_whole].tolist() == list(range(30, 110, 10))
    assert set(turns.kinds[turns.is_whole]) == {TRAIN}


@settings(max_examples=300)
@given(
    st.lists(st.integers(0, 12), min_size=1, max_size=6),
    st.sets(st.integers(0, 6)),
    st.integers(0, 12),
    st.integers(1, 12),
)
def test_a_range_is_in_one_turn_unless_it_holds_launches_of_two(calls, cuts, start, length):
    calls, cuts = sorted(calls), sorted(cut for cut in cuts if cut <= len(calls))
    turns = {sum(cut <= place for cut in cuts) for place, call in enumerate(calls) if start <= call < start + length}
    none = np.zeros(0, np.int64)
    marks = process_marks([set()], [(start, length, 1, 0)])
    kept = _outer_ranges(marks, HostTimes(np.array(calls), 0, none, none), np.array(cuts, np.int64))
    assert kept.starts.tolist() == ([start] if len(turns) < 2 else [])
