"""What `autotune` says of each candidate besides its trials."""

from helpers import K, nsys, triton


def test_a_candidate_has_only_the_times_of_its_own_problem_size(wh, run):
    def launch(build, size, **fields):
        return K(build=build, args={"n": {"type": "int", "value": size}}, **fields)

    rounds = [
        [launch("slow", size, trial=True, block=64), launch("fast", size, trial=True), launch("fast", size)]
        for size in (10, 20)
    ]
    triton(run / "log", [*rounds[0], *rounds[1]])
    nsys(run / "timeline", [K(ns=100, registers=40), K(ns=900, registers=40)])
    wh.ingest(run)
    found = wh.query("autotune", run="run").select("problem_size", "median_ns", "registers", "spill_instructions")
    assert found.rows() == [
        ("n=10", None, None, None),
        ("n=10", 100, 40, None),
        ("n=20", None, None, None),
        ("n=20", 900, 40, None),
    ]
