"""Why a request failed, which lines leak, and what a peak is made of, on programs whose answers are known."""

import pytest
from allocating_programs import MB, Program, layer, leaking, line
from traces import memory, span, trace

import warphouse
from helpers import Finished


def healthy():
    program = Program()
    program.build()
    program.train(6)
    return program


def unfinished_forward(steps):
    program = Program()
    program.build()
    program.train(steps)
    program.forward()
    program.fail(20, layer(3), device_free=1)
    return program


def cache(size, evicts):
    program, kept = Program(), []

    def remember():
        if evicts or len(kept) < size:
            kept.append(program.allocate(16, line(25)))
        if len(kept) > size:
            program.release(kept.pop(0))

    program.train(12, after=remember)
    return program


def inference(has_inputs):
    program = Program()
    program.build()
    for _ in range(6):
        inputs = [program.allocate(2, line(19))] if has_inputs else []
        program.forward(saves=False)
        program.release(*inputs)
    return program


def without_model():
    program = Program()
    for _ in range(7):
        scratch = program.allocate(4, line(2))
        program.allocate(8, line(3))
        program.release(scratch)
    return program


def preallocating():
    program = Program()
    for _ in range(7):
        program.allocate(8, line(3))
    return program


def evaluated():
    program = leaking()
    for _ in range(30):
        program.release(program.allocate(4, layer(1, called_at=40)))
    return program


def unwound():
    program = leaking()
    program.release(*program.live)
    return program


def failing(hole=0, device_free=1, expandable=False):
    program = Program(expandable)
    for _ in range(4):
        program.allocate(100, line(3), hole)
    program.allocate(150, line(4))
    program.fail(120, line(5), device_free)
    return program


def retrying():
    program = failing()
    program.allocate(60, line(5))
    return program


def filled_by_leak():
    program = leaking()
    program.fail(16, line(25), device_free=1)
    return program


def concatenating():
    program, kept = Program(), []

    def join():
        kept.append(program.allocate(16 * (len(kept) + 1), [*line(26), ("??", 0, "at::_ops::cat::call()")]))
        program.release(*kept[-2:-1])

    program.train(5, after=join)
    return program


def interrupted():
    program = Program()
    held = program.forward() + program.forward()
    program.fail(20, layer(3), device_free=1)
    program.release(*held)
    program.train(1)
    return program


def traced(path):
    """Each of four steps keeps 300 bytes. Then a request fails."""
    events = []
    for step in range(4):
        at, held = 100 * step, 300 * step
        events += [span("python_function", "train.py(7): step", at, 90)]
        events += [span("python_function", "nn.Module: Net_0", at + 1, 20), span("cpu_op", "aten::mm", at + 2, 10)]
        events += [span("cpu_op", "aten::clone", at + 30, 10)]
        events += [memory(at + 5, 100, 8, held + 100), memory(at + 35, 300, 16 + step, held + 400)]
        events += [memory(at + 50, -100, 8, held + 300)]
    trace(path, [*events, memory(395, 9000, 0, 1200) | {"name": "[OutOfMemory]"}])


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    root = tmp_path_factory.mktemp("programs")
    programs = {
        "healthy": healthy(),
        "first-forward": unfinished_forward(0),
        "later-forward": unfinished_forward(4),
        "evicting": cache(5, evicts=True),
        "filled": cache(5, evicts=False),
        "preallocating": preallocating(),
        "leaking": leaking(),
        "evaluated": evaluated(),
        "unwound": unwound(),
        "serving": inference(has_inputs=True),
        "one-input": inference(has_inputs=False),
        "no-model": without_model(),
        "full": failing(),
        "fragmented": failing(hole=50),
        "expandable": failing(hole=50, expandable=True),
        "limited": failing(device_free=5000),
        "retrying": retrying(),
        "filled-by-leak": filled_by_leak(),
        "concatenating": concatenating(),
        "interrupted": interrupted(),
        "slack": failing(hole=10, device_free=90),
        "roomy": failing(),
        "tight": failing(),
    }
    for name, program in programs.items():
        program.save(root / name)
    for name, megabytes in (("roomy", 8000), ("tight", 600)):
        gpu = {"id": 0, "name": "GPU", "totalGlobalMem": megabytes * MB}
        trace(root / name / "t.json", [span("cpu_op", "aten::mm", 0, 1)], deviceProperties=[gpu])
    leaking(9).save(root / "leaking-cut", last_events=250)
    cache(5, evicts=True).save(root / "evicting-cut", last_events=400)
    unfinished_forward(4).save(root / "forward-cut", last_events=12)
    traced(root / "traced" / "t.json")
    wh = warphouse.open(tmp_path_factory.mktemp("played"))
    wh.ingest(*root.iterdir())
    return Finished(wh)


@pytest.mark.parametrize(
    "run",
    ["healthy", "first-forward", "later-forward", "forward-cut", "evicting", "evicting-cut", "filled", "preallocating"],
)
def test_what_is_bounded_is_no_leak(played, run):
    assert played.query("memory_leaks", run=run).rows() == []


@pytest.mark.parametrize(
    ("run", "place", "blocks", "block_bytes"),
    [
        ("leaking", "train.py(25)", 5, 16 * MB),
        ("leaking-cut", "train.py(25)", 9, 16 * MB),
        ("evaluated", "train.py(25)", 5, 16 * MB),
        ("unwound", "train.py(25)", 5, 16 * MB),
        ("serving", "net.py(3)", 6, 20 * MB),
        ("one-input", "net.py(3)", 6, 20 * MB),
        ("no-model", "train.py(3)", 7, 8 * MB),
        ("traced", "train.py(7)", 4, 300),
    ],
)
def test_a_leak_has_its_line_and_rate(played, run, place, blocks, block_bytes):
    [leak] = played.query("memory_leaks", run=run).to_dicts()
    assert place in leak["python_line"]
    assert (leak["blocks"], leak["size_bytes"], leak["bytes_per_step"]) == (blocks, blocks * block_bytes, block_bytes)


@pytest.mark.parametrize(
    ("run", "cause", "advice"),
    [
        ("full", "live tensors or outside PyTorch", "nvidia-smi"),
        ("slack", "live tensors or outside PyTorch", "nvidia-smi"),
        ("tight", "live tensors", "hold less"),
        ("roomy", "outside PyTorch", "other processes"),
        ("fragmented", "fragmentation", "expandable_segments:True"),
        ("expandable", "fragmentation", "on already"),
        ("limited", "process limit", "set_per_process_memory_fraction"),
        ("retrying", "live tensors or outside PyTorch", "caught this"),
        ("filled-by-leak", "live tensors", "train.py(25)"),
        ("traced", "live tensors", "train.py(7)"),
    ],
)
def test_a_failure_has_its_cause_and_remedy(played, run, cause, advice):
    [failure] = played.query("out_of_memory", run=run).to_dicts()
    assert (failure["cause"], failure["was_survived"]) == (cause, run == "retrying")
    assert advice in failure["remedy"]
    assert ("expandable_segments" in failure["remedy"]) == (run == "fragmented")


def test_a_peak_is_split_into_its_parts(played):
    """The peak is at a backward pass's first gradient, in the second step."""
    parts = dict(played.query("memory_parts", run="healthy").select("part", "size_bytes").rows())
    megabytes = {"parameters": 40, "optimizer state": 40, "activations": 2 + 4 + 80, "gradients": 10, "temporaries": 30}
    assert parts == {part: size * MB for part, size in megabytes.items()}


def test_a_tensor_that_grows_by_concatenation_leaks(played):
    leaks = played.query("memory_leaks", run="concatenating").select("python_line", "size_bytes", "bytes_per_step")
    assert leaks.rows() == [("train.py(26): <module>", 80 * MB, 16 * MB)]


def test_a_forward_pass_that_a_failure_ended_held_activations(played):
    parts = dict(played.query("memory_parts", run="interrupted").select("part", "size_bytes").rows())
    assert parts == {"activations": 2 * 84 * MB, "temporaries": 6 * MB}
