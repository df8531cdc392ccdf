"""Warehouses and sources on moto's S3 server, on loopback, with faults put in front of it."""

import os
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import boto3
import pytest
from disk_search import holders
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server

import warphouse
from folder_reader import Columns
from helpers import EXAMPLES, K, column, proton_text, rows, write
from warphouse._derive.places import Places
from warphouse._mcp import guards, tools
from warphouse._store import mirror
from warphouse.errors import CommitUnknownError, IngestError, StoreError


class Front:
    """`fault(environ, forward)` may return a status to reply with instead of the server's."""

    def __init__(self):
        self.moto, self.fault, self.lock = DomainDispatcherApplication(create_backend_app), None, threading.Lock()

    def __call__(self, environ, respond):
        with self.lock:  # moto tests If-None-Match and writes in two steps.
            if not (status := self.fault and self.fault(environ, lambda: list(self.moto(environ, lambda *_: None)))):
                return list(self.moto(environ, respond))
        respond(f"{status} Fault", [("Content-Length", "0")])
        return []


@pytest.fixture(scope="module")
def front():
    server = make_server("127.0.0.1", 0, application := Front(), threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    application.endpoint = f"http://127.0.0.1:{server.port}"
    yield application
    server.shutdown()
    server.server_close()


@pytest.fixture
def bucket(front, monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_") or name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    settings = {
        "ENDPOINT_URL": front.endpoint,
        "ACCESS_KEY_ID": "test",
        "SECRET_ACCESS_KEY": "test",
        "REGION": "us-east-1",
    }
    for name, value in (settings | {"MAX_ATTEMPTS": "2", "EC2_METADATA_DISABLED": "true"}).items():
        monkeypatch.setenv(f"AWS_{name}", value)
    front.fault = None
    resource = boto3.Session(region_name="us-east-1").resource("s3", endpoint_url=front.endpoint)
    yield resource.create_bucket(Bucket=uuid.uuid4().hex)
    resource.meta.client.close()


@pytest.fixture
def remote(bucket):
    return warphouse.open(f"s3://{bucket.name}/team a/house")


def trace(path, launches=1):
    return write(path, proton_text([K()] * launches))


def is_commit(environ):
    return environ["REQUEST_METHOD"] == "PUT" and "/log/" in environ["PATH_INFO"]


def test_sources_and_warehouse_on_s3_equal_local_ones(bucket, remote, examples, program, monkeypatch):
    monkeypatch.setattr(mirror, "_FOOTER_BYTES", 3000)
    for path in (EXAMPLES / "layer-baseline").iterdir():
        bucket.put_object(Key=f"team a/layer-baseline/{path.name}", Body=path.read_bytes())
    remote.ingest(f"s3://{bucket.name}/team a/layer-baseline/")
    sql = "FROM launch_counters WHERE run = 'layer-baseline' ORDER BY record_id"
    assert rows(remote, sql) == rows(examples, sql)
    assert "4242" in program("shell", on=remote, stdin="SELECT count(*) + 4202 FROM launches").stdout
    assert len(remote.ingest(f"s3://{bucket.name}/team a", run="layer-baseline").with_status("unchanged")) == 9


@pytest.mark.usefixtures("no_derivations")
def test_one_object_is_a_source_and_part_of_its_key_is_not(bucket, remote):
    bucket.put_object(Key="team a/timeline.json", Body=proton_text([K()]).encode())
    remote.ingest(f"s3://{bucket.name}/team a/timeline.json")
    assert column(remote, "SELECT run FROM sources") == ["timeline"]
    with pytest.raises(IngestError, match="no such object"):
        remote.ingest(f"s3://{bucket.name}/team a/time")


@pytest.mark.usefixtures("no_derivations")
def test_a_prefix_is_one_source_like_its_local_copy(bucket, wh, run, install):
    install(Columns)
    for name, text in {"names.txt": "a\n", "0.times": "10 5\n", "1.times": ""}.items():
        bucket.put_object(Key=f"far/export/{name}", Body=write(run / name, text).read_bytes())
    bucket.put_object(Key="far/export/", Body=b"")
    for status in ("loaded", "unchanged"):
        assert [file.status for file in wh.ingest(f"s3://{bucket.name}/far").files] == [status]
    wh.ingest(run)
    assert rows(wh, "SELECT run, duration_ns FROM launch_records ORDER BY 1") == [("far", 5), ("run", 5)]
    assert column(wh, "SELECT count(DISTINCT content_hash) FROM sources") == [1]


def test_snapshots_below_the_mark_of_an_unfinished_export_are_refused(bucket, wh):
    for key in ("a/warphouse-export-unfinished", "a/rank0/labels/labels.npz", "ab/labels/labels.npz"):
        bucket.put_object(Key=f"out/{key}", Body=b"x")
    with pytest.raises(IngestError, match="half-written") as raised:
        wh.ingest(f"s3://{bucket.name}/out")
    refused = raised.value.summary.with_status("refused")
    assert [file.path.partition("/out/")[2] for file in refused] == ["a/rank0/labels/labels.npz"]


def test_a_removed_run_is_in_no_object_and_no_cached_copy(bucket, remote, tmp_path):
    remote.ingest(trace(tmp_path / "zqrun"), trace(tmp_path / "kept", 2))
    remote.query("top_kernels", run="zqrun")
    cache = Places(remote._backend).own_cache
    assert holders("zqrun", cache)
    remote.remove("zqrun")
    assert remote.compact(grace_seconds=0).deleted > 0
    for each in bucket.objects.all():
        write(tmp_path / "objects" / each.key, "").write_bytes(each.get()["Body"].read())
    assert holders("zqrun", tmp_path / "objects", cache) == []
    assert (column(remote, "SELECT run FROM launches"), remote.verify()) == (["kept", "kept"], [])


def test_a_damaged_copy_is_fetched_again_and_a_damaged_object_is_an_error(bucket, remote, tmp_path):
    remote.ingest(trace(tmp_path / "a", 2))
    expected = remote.query("top_kernels", run="a").rows()
    (copy,) = Places(remote._backend).own_cache.glob("data/launch_records/*.parquet")
    sound = copy.read_bytes()
    copy.write_bytes(b"junk")
    assert (remote.query("top_kernels", run="a").rows(), copy.read_bytes()) == (expected, sound)
    copy.unlink()
    bucket.put_object(Key=f"team a/house/data/launch_records/{copy.name}", Body=sound.replace(b"cpp", b"cpq"))
    with pytest.raises(StoreError, match="missing or corrupt"):
        remote.query("top_kernels", run="a")


@pytest.mark.usefixtures("few_derivations")
def test_racing_writers(remote, tmp_path):
    paths = [trace(tmp_path / f"t{n}", n) for n in range(1, 6)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda i: remote.ingest(*paths[i : i + 2], run="r"), range(4)))
    assert column(remote, "SELECT count(*) FROM launch_records GROUP BY source_id ORDER BY 1") == [1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("status", "applied", "times"), [(500, True, 1), (500, True, 9), (503, False, 3), (409, False, 2)]
)
@pytest.mark.usefixtures("no_derivations")
def test_an_unclear_reply_is_settled_by_reading_back(front, remote, tmp_path, status, applied, times):
    left = [status] * times

    def fault(environ, forward):
        if is_commit(environ) and left:
            if applied:
                forward()
            return left.pop()

    front.fault = fault
    assert remote.ingest(trace(tmp_path / "t")).files[0].status == "loaded"
    assert (len(left) < times, len(remote._backend.names("log"))) == (True, 1)


@pytest.mark.usefixtures("no_derivations")
def test_a_store_that_stops_answering_leaves_the_commit_unknown(front, remote, tmp_path):
    def fault(environ, forward):
        if is_commit(environ):
            forward()
        return 500 if "/log/" in environ["PATH_INFO"] else None

    front.fault = fault
    with pytest.raises(CommitUnknownError):
        remote.ingest(trace(tmp_path / "t"))
    front.fault = None
    assert remote.ingest(tmp_path / "t").files[0].status == "unchanged"


@pytest.mark.usefixtures("no_derivations")
def test_a_server_that_ignores_the_condition_is_refused(front, remote, tmp_path):
    front.fault = lambda environ, _: environ.pop("HTTP_IF_NONE_MATCH", None) and None
    with pytest.raises(StoreError, match="If-None-Match"):
        remote.ingest(trace(tmp_path / "t"))


def test_listings_follow_every_page(front, remote):
    def shorten(environ, _):
        environ["QUERY_STRING"] += "&max-keys=2" * ("list-type" in environ["QUERY_STRING"])

    for name in "abcdefg":
        remote._backend.put(f"log/{name}", b"x")
    front.fault = shorten
    assert remote._backend.names("log", after="b") == list("cdefg")


def test_a_missing_bucket_is_an_error(bucket, cli):
    done = cli("sql", "FROM launches", "--warehouse", "s3://no-such-bucket/house")
    assert (done.returncode, "Check the bucket" in done.stderr) == (1, True)


def test_an_assistant_reads_through_the_mirror(remote, tmp_path):
    remote.ingest(trace(tmp_path / "a.hatchet", launches=3), run="a")
    with remote.connect() as connection:
        guards.confine(connection, 500)
        assert tools.sql(connection, "SELECT DISTINCT run FROM launch_records JOIN launches USING (run)").rows == [
            ["a"]
        ]


@pytest.mark.usefixtures("no_derivations")
def test_an_odd_key_costs_only_its_own_object(bucket, wh):
    for number, key in enumerate(["p/0.json", "p/a//b.json", "p/a/z.json", "p/z.json"], 1):
        bucket.put_object(Key=key, Body=proton_text([K()] * number).encode())
    with pytest.raises(IngestError, match=r"p/a//b\.json: a key with //"):
        wh.ingest(f"s3://{bucket.name}/p")
    assert column(wh, "SELECT launch_count FROM sources ORDER BY 1") == [1, 3, 4]


@pytest.mark.usefixtures("few_derivations")
def test_tags_change_on_s3(remote, tmp_path):
    remote.ingest(trace(tmp_path / "a.json"), run="a", tags={"old": 1})
    remote.tag("a", {"new": 2}, remove="old")
    assert column(remote, "SELECT map_keys(tags) FROM sources") == [["new"]]


@pytest.mark.usefixtures("few_derivations")
def test_an_own_table_on_s3_is_replaced_at_once_and_leaves_the_cache(remote, tmp_path):
    remote.ingest(trace(tmp_path / "a"))
    for value in (1, 2):
        remote.save_table("notes", sql=f"SELECT {value} AS n", replace=True)
        assert column(remote, "FROM notes") == [value]
    remote.drop_table("notes")
    remote.compact(grace_seconds=0)
    assert remote.tables().is_empty()
    assert not list(Places(remote._backend).own_cache.glob("tables/*"))
