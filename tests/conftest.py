import compileall
import fcntl
import gc
import io
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import warnings
from contextlib import redirect_stderr, redirect_stdout
from importlib.metadata import EntryPoint
from pathlib import Path
from unittest.mock import patch

import lending
import pytest
from hypothesis import HealthCheck, settings

import warphouse
from helpers import EXAMPLES, ROOT, Finished, derive_little, derive_nothing, published_once
from warphouse._sql import catalog

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
gc.set_threshold(1_000_000)  # As the command does. Each full collection walks every library that any test imported.


def two_workers():
    return patch.dict(os.environ, WARPHOUSE_WORKERS="2")


def pytest_configure(config):
    """Prepares what collection, xdist's workers and every subprocess share."""
    if hasattr(config, "workerinput"):
        return
    cache = tempfile.TemporaryDirectory(prefix="warphouse-tests-")
    config.add_cleanup(cache.cleanup)
    os.environ["XDG_CACHE_HOME"] = cache.name
    os.environ.pop("WARPHOUSE_PATH", None)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Its threads spin at each import of numpy.
    os.environ["WARPHOUSE_WORKERS"] = "1"  # xdist keeps the cores busy, and more threads only add work.
    keep_between_sessions(Path(cache.name))
    # Where Python writes no bytecode, as in many containers, each subprocess would compile all that it imports.
    for package in ("warphouse", "ingest", "queries", "schema"):
        compileall.compile_dir(ROOT / package, quiet=2)


def keep_between_sessions(cache):
    """The rest of the cache is new for each session. These shelves are keyed by content, so they cannot be stale."""
    (cache / "warphouse").mkdir()
    for shelf in ("sql", "imports", "vega"):
        kept = ROOT / "build" / "test-cache" / shelf
        kept.mkdir(parents=True, exist_ok=True)
        (cache / "warphouse" / shelf).symlink_to(kept)


@pytest.fixture(scope="session", autouse=True)
def finished_warehouses_lend_connections():
    with patch.object(catalog, "_open", lending.open_or_borrow):
        yield


@pytest.fixture(scope="session", autouse=True)
def no_waiting_for_the_disk():
    """Only a loss of power would tell. The tests of crashes run their own processes, which do wait."""
    with patch.object(os, "fsync", lambda descriptor: None):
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
def all_examples(examples):
    """The examples, as `make ingest` loads them. Do not change it: xdist's workers share it."""
    folder = Path(os.environ["XDG_CACHE_HOME"]) / "all-examples"
    folder.mkdir(exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "loaded").exists():
            shutil.copytree(examples._backend.location, folder / "warehouse", dirs_exist_ok=True)
            programs = [EXAMPLES / name for name in ("out-of-memory", "two-ranks", "vit-eager")]
            with two_workers():
                warphouse.open(folder / "warehouse").ingest(*EXAMPLES.glob("llama-*"), *programs)
            (folder / "loaded").touch()
    return Finished(warphouse.open(folder / "warehouse"), threads=2)


@pytest.fixture(scope="session")
def examples():
    """The examples of single kernels. Do not change it: xdist's workers share it."""
    folder = Path(os.environ["XDG_CACHE_HOME"]) / "examples"
    folder.mkdir(exist_ok=True)
    opened = warphouse.open(folder / "warehouse")
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "loaded").exists():
            with two_workers(), published_once(opened):
                opened.ingest(EXAMPLES / "layer-baseline", EXAMPLES / "layer-candidate")
                opened.ingest(EXAMPLES / "sampling", pattern="*/bsz{bsz}/{method}.*")
            (folder / "loaded").touch()
    return Finished(opened, threads=2)


@pytest.fixture
def several_workers():
    """For a test of what reading, deriving and writing do side by side."""
    with two_workers():
        yield


@pytest.fixture
def few_derivations():
    """For a test of storage, in which one derivation stands for all. `launches` would be empty."""
    with derive_little():
        yield


@pytest.fixture
def no_derivations():
    """For a test that reads only facts, such as `launch_records` and `metrics`. `launches` would be empty."""
    with derive_nothing():
        yield


def command_environment(tmp_path, on, env):
    location = on._backend.location if on else tmp_path / "warehouse"
    return {"WARPHOUSE_PATH": str(location), "COLUMNS": "160"} | (env or {})


@pytest.fixture
def cli(tmp_path):
    """Runs a command in this process, which saves a second of imports."""
    from warphouse import _cli

    def call(*arguments, on=None, stdin="", env=None):
        command = ["warphouse", *map(str, arguments)]
        stdout, stderr = io.StringIO(), io.StringIO()
        on_interrupt = signal.getsignal(signal.SIGINT)
        with (
            pytest.MonkeyPatch.context() as patch,
            warnings.catch_warnings(),
            redirect_stdout(stdout),
            redirect_stderr(stderr),
        ):
            warnings.simplefilter("default", UserWarning)
            patch.chdir(tmp_path)
            patch.setattr(sys, "argv", command)
            patch.setattr(sys, "stdin", io.StringIO(stdin))
            for name, value in command_environment(tmp_path, on, env).items():
                patch.setenv(name, value)
            status = _cli._run()
        signal.signal(signal.SIGINT, on_interrupt)
        return subprocess.CompletedProcess(command, status, stdout.getvalue(), stderr.getvalue())

    return call


@pytest.fixture
def program(tmp_path):
    """Like `cli`, but runs the installed program in a process of its own."""

    def call(*arguments, on=None, stdin=None, env=None):
        environment = os.environ | command_environment(tmp_path, on, env)
        command = [Path(sys.executable).with_name("warphouse"), *map(str, arguments)]
        done = subprocess.run(
            command, env=environment, cwd=tmp_path, input=stdin, capture_output=True, text=True, timeout=120
        )
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return call


@pytest.fixture
def install(monkeypatch):
    """Makes the given reader classes the only installed plug-ins, in this process."""
    from warphouse.ingest import _plugins, _reader

    def forget():
        _plugins.plugins.cache_clear()
        _reader._outside_readers.cache_clear()

    def set_plugins(*classes):
        entries = [EntryPoint(c.__name__, f"{c.__module__}:{c.__name__}", "warphouse.readers") for c in classes]
        monkeypatch.setattr(_plugins, "entry_points", lambda group: entries)
        forget()

    yield set_plugins
    forget()
