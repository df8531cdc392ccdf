"""What the ranks of simulated jobs are said to wait for."""

import pytest
from simulated_jobs import CAUSES, Job

import warphouse
from helpers import Finished

JOBS = {cause: Job(1, cause, shape=(2, 3, 2)) for cause in CAUSES}


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    root = tmp_path_factory.mktemp("jobs")
    for cause, job in JOBS.items():
        job.write(root / cause)
    Job(1, "sleep", shape=(3, 1, 1), sleep_us=60_000).write(root / "only stages")
    opened = warphouse.open(tmp_path_factory.mktemp("warehouse"))
    opened.ingest(*root.iterdir())
    return Finished(opened)


@pytest.mark.parametrize(
    ("cause", "words"),
    [
        ("sleep", ["Rank {rank} is", "in host code"]),
        ("slow GPU", ["Rank {rank} is", "`gemm`", "check its GPU"]),
        ("more work", ["Rank {rank} is", "more work"]),
        ("slow link", ["among the ranks {group} take"]),
        ("varying", ["A different rank"]),
        ("none", None),
    ],
)
def test_the_planted_cause_is_named(jobs, cause, words):
    with jobs._connect() as connection:
        said = connection.execute(f"SELECT sentence FROM _lateness('{cause}', NULL)").fetchall()
    planted = {"rank": JOBS[cause].culprit, "group": ", ".join(map(str, JOBS[cause].slow_group))}
    assert len(said) == (words is not None)
    assert all(word.format(**planted) in said[0][0] for word in words or ()), said


def test_a_pipeline_s_bubbles_are_its_waits_for_other_stages(jobs):
    job, found = JOBS["none"], jobs.query("pipeline_bubbles", run="none").sort("rank")
    assert found["stage"].to_list() == [stage for stage, _, _ in job.places]
    for rank, bubble_ns in enumerate(found["bubble_ns"]):
        last_step = [each for each in job.done[rank] if each.operation.step == 4]
        between_stages = [e for e in last_step if e.operation.name in ("send", "recv") or len(e.operation.group) == 12]
        assert bubble_ns == pytest.approx(1000 * sum(each.wait for each in between_stages), rel=0.3)


def test_communication_adds_up_to_the_step_s(jobs):
    by_group = jobs.sql("SELECT sum(exposed_ns), sum(hidden_ns) FROM communication_times('sleep')").row(0)
    in_steps = jobs.sql("SELECT sum(communication_ns) FROM step_breakdown('sleep')").item()
    assert by_group == (pytest.approx(in_steps), 0)


def test_a_sleeping_rank_is_named_although_it_is_its_stage_s_only_one(jobs):
    culprit = Job(1, "sleep", shape=(3, 1, 1)).culprit
    found = jobs.query("findings", run="only stages").filter(kind="straggler")["finding"].item()
    assert found.startswith(f"Rank {culprit}, in stage {culprit}, idles for")
