"""Sets the tag `unprofiled_step_ms` of a recording that has been ingested, or says why not."""

import json
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

import warphouse
from warphouse._pipeline import TAGS_FILE
from warphouse._pipeline.step_times import UNPROFILED_STEP
from warphouse._record.unprofiled import NoMeasureError, Step, mean_step_ms, read_series, usual_gap_ms
from warphouse._wording.terminal import say

_BY_HAND = f"Time a step yourself, and run: warphouse tag RUN {UNPROFILED_STEP}=MILLISECONDS"
_IS_TAGGED = "SELECT 1 FROM _sources WHERE run = $run AND tags[$tag] IS NOT NULL"
_MAIN_KIND = "SELECT kind FROM _main_kinds WHERE run = $run"
_STEPS_OF_EACH_GPU = """
WITH replays AS (
    SELECT DISTINCT source_id, device, step, true AS is_replay
    FROM launches
    WHERE run = $run AND call_name LIKE '%GraphLaunch%'
)

SELECT list(
    (kind, NOT is_warmup, wall_ns / 1e6, is_whole, is_replay IS NOT NULL OR graph_ns > 0) ORDER BY start_ns, step
)
FROM steps
INNER JOIN (SELECT run, timeline_id, step, graph_ns FROM _steps) USING (run, timeline_id, step)
LEFT JOIN replays USING (source_id, device, step)
WHERE run = $run
GROUP BY timeline_id"""


def say_unset(reason: object, remedy: str = _BY_HAND) -> None:
    say(f"plain: {UNPROFILED_STEP} is not set, because {reason}. {remedy}")


def suggest_tag(marks: Sequence[Path]) -> None:
    """Without the query engines the steps are unknown, so only the user can say whether a mark ends one."""
    try:
        usual_ms = fmean(usual_gap_ms(read_series(path)[0].ends_ms) for path in marks)
    except NoMeasureError as reason:
        say_unset(reason)
        return
    say_unset(
        f"this machine cannot find the steps. The median time between marks is {usual_ms:.4g} ms",
        f"If that is a typical step, add --tag {UNPROFILED_STEP}={usual_ms:.4g} to the ingest",
    )


def set_tag(out: Path, marks: Sequence[Path], location: str | None) -> None:
    """The tag goes in the folder, so that any later ingest of it has the tag too."""
    warehouse = warphouse.open(location)
    run = {"run": out.resolve().name}
    with warehouse._connect() as connection:
        if connection.execute(_IS_TAGGED, run | {"tag": UNPROFILED_STEP}).fetchone():
            say(f"plain: the run already has the tag {UNPROFILED_STEP}, which stays")
            return
        (kind,) = connection.execute(_MAIN_KIND, run).fetchone() or (None,)
        timelines = [
            [Step(*step) for step in steps] for (steps,) in connection.execute(_STEPS_OF_EACH_GPU, run).fetchall()
        ]
    if kind is None:
        say_unset("the run has no steady steps")
        return
    try:
        # The ranks of a job keep in step, so each one's marks must fit each timeline.
        workers = [read_series(path) for path in marks]
        step_ms = fmean(mean_step_ms(series, steps, kind) for series in workers for steps in timelines)
    except NoMeasureError as reason:
        say_unset(reason)
        return
    content = json.loads((out / TAGS_FILE).read_text())
    content["tags"][UNPROFILED_STEP] = f"{step_ms:.6g}"
    (out / TAGS_FILE).write_text(json.dumps(content, indent=1) + "\n")
    warehouse.ingest(out)
    say(f"plain: set {UNPROFILED_STEP}={step_ms:.6g}")
