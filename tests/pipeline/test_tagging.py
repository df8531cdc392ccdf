"""`tag`, and the tag `step_pattern` wherever it is set."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from traces import launch, trace

import warphouse
from helpers import column, write
from warphouse.errors import UsageError


def program(path, turns=4, rank=None):
    """Each turn launches `tick` twice, and `tock` once."""
    names = ["tick", "gemm_a", "tick", "gemm_b", "tock"] * turns
    events = [event for at, name in enumerate(names) for event in launch(name, 100 * at + 10, 100 * at + 20, 50)]
    trace(path, events, rank=rank)
    return path


def stored(wh):
    return [json.loads(each) for each in column(wh, "SELECT tags::JSON::VARCHAR FROM sources ORDER BY path")]


def test_a_pattern_finds_steps_without_the_files(wh, run, cli):
    wh.ingest(program(run / "a.json").parent)
    (run / "a.json").unlink()
    before = wh._log().head_version()
    assert "Found 8 " in cli("tag", "run", "step_pattern=^tick$", "note=it's", on=wh).stderr
    assert wh._log().head_version() == before + 1
    assert column(wh, "SELECT DISTINCT origin FROM steps") == ["step_pattern"]
    with pytest.warns(UserWarning, match="step_pattern=absent matches no range"):
        wh.tag("run", {"step_pattern": "absent"})
    assert "Found 4 " in cli("tag", "run", "--remove", "step_pattern", on=wh).stderr
    assert stored(wh) == [{"note": "it's"}]


def test_ingest_warns_of_a_pattern_that_matches_nothing(wh, run):
    with pytest.warns(UserWarning, match=r"matches no range.*a\.json"):
        wh.ingest(program(run / "a.json"), tags={"step_pattern": "absent"})


@pytest.mark.usefixtures("few_derivations")
def test_refusals_change_nothing(wh, run):
    program(run / "size1.json")
    program(run / "size2.json", turns=5)
    wh.ingest(run, pattern="size{size}.json")
    before = wh._log().head_version()
    write(run / "warphouse.json", '{"tags": {"step_pattern": "*step"}}')
    for message, action in [
        ("not a regular expression", lambda: wh.tag("run", {"step_pattern": "step("})),
        ("not a regular expression", lambda: wh.ingest(run / "size1.json", tags={"step_pattern": "(?=a)"})),
        ("not a regular expression", lambda: wh.ingest(run)),
        ("Did you mean 'run'", lambda: wh.tag("rum", {"a": 1})),
        ("Did you mean 'size'", lambda: wh.tag("run", remove="sise")),
        ("tells the files", lambda: wh.tag("run", {"size": 3})),
        ("tells the files", lambda: wh.tag("run", {"rank": 0})),
        ("both set and removed", lambda: wh.tag("run", {"a": 1}, remove="a")),
        ("give a tag", lambda: wh.tag("run")),
    ]:
        with pytest.raises(UsageError, match=message):
            action()
    assert wh._log().head_version() == before


@pytest.mark.usefixtures("few_derivations")
def test_later_ingests_keep_what_tag_did(wh, run):
    program(run / "a.json", rank=0)
    write(run / "warphouse.json", '{"tags": {"step_pattern": "tock", "dirty": "true"}}')
    wh.ingest(run)
    wh.tag("run", {"step_pattern": "tick", "commit": "abc"}, remove="dirty")
    for replace in (False, True):
        wh.ingest(run, replace=replace)
        assert stored(wh) == [{"step_pattern": "tick", "commit": "abc"}]
    program(run / "b.json", rank=1)
    wh.ingest(run)
    assert stored(wh)[1] == {"step_pattern": "tick", "dirty": "true"}
    wh.ingest(run, tags={"step_pattern": "gemm_b"})
    assert [each["step_pattern"] for each in stored(wh)] == ["gemm_b", "gemm_b"]


@pytest.mark.usefixtures("few_derivations")
def test_racing_writers_lose_no_tag(wh, run):
    wh.ingest(program(run / "a.json").parent)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda key: warphouse.open(wh._backend.location).tag("run", {key: 1}), "abcd"))
    wh.compact(grace_seconds=0)
    assert stored(wh) == [dict.fromkeys("abcd", "1")]
    assert wh.verify() == []
