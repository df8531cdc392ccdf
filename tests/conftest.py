import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import warphouse
from helpers import EXAMPLES

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("WARPHOUSE_PATH", raising=False)
        yield


@pytest.fixture
def wh(tmp_path):
    return warphouse.open(tmp_path / "warehouse")


@pytest.fixture
def run(tmp_path):
    """An empty folder, which ingests as the run `run`."""
    (tmp_path / "run").mkdir()
    return tmp_path / "run"


@pytest.fixture(scope="session")
def examples(tmp_path_factory):
    """The examples, as `make ingest` loads them. Do not change it."""
    opened = warphouse.open(tmp_path_factory.mktemp("examples") / "warehouse")
    opened.ingest(EXAMPLES / "layer-baseline", EXAMPLES / "layer-candidate")
    opened.ingest(EXAMPLES / "sampling", pattern="*/bsz{bsz}/{method}.*")
    return opened


@pytest.fixture
def cli(tmp_path):
    def call(*arguments, on=None, stdin=None, env=None):
        location = on._backend.location if on else tmp_path / "warehouse"
        environment = os.environ | {"WARPHOUSE_PATH": str(location), "COLUMNS": "160"} | (env or {})
        command = [Path(sys.executable).with_name("warphouse"), *map(str, arguments)]
        done = subprocess.run(
            command, env=environment, cwd=tmp_path, input=stdin, capture_output=True, text=True, timeout=120
        )
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return call
