"""Grows the real captures in seeds/ into large, seeded inputs, and works out their totals without warphouse."""

import csv
import json
import re
import sqlite3
from collections.abc import Collection
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path
from random import Random

import pyarrow as pa
import pyarrow.parquet as pq
import zstandard

Totals = tuple[int, int | None]  # Launch count and summed kernel duration (ns), if the format has one.
STEP_NS, STEP_IDS = 50_000_000, 10_000  # How far times and ids advance with each repetition.


def seed(name: str) -> bytes:
    return zstandard.decompress((Path(__file__).parent / "seeds" / f"{name}.zst").read_bytes())


def triton(dest: Path, size: int, rng: Random) -> Totals:
    """Compilations appear once; launches repeat with new batch sizes, grids and addresses."""
    lines = seed(dest.name).splitlines(keepends=True)
    launches, count = [line for line in lines if line.startswith(b'{"event_type":"launch"')], 0
    with dest.open("wb") as out:
        out.writelines(line for line in lines if line not in launches)
        while not count or out.tell() < size:
            batch, shift = rng.randint(1, 32), rng.randrange(1 << 24) * 512
            for event in map(json.loads, launches):
                event["grid"][0] *= batch
                for name, arg in event["extracted_args"].items():
                    if "data_ptr" in arg:
                        arg["data_ptr"] = hex(int(arg["data_ptr"], 16) + shift)
                    if len(arg.get("shape", ())) > 1:
                        arg["shape"][0] *= batch
                        arg.update(numel=arg["numel"] * batch, memory_usage=arg["memory_usage"] * batch)
                    elif name == "xnumel":
                        arg["value"] *= batch
                out.write(json.dumps(event, separators=(",", ":")).encode() + b"\n")
            count += len(launches)
    return count, None


def kineto(dest: Path, size: int, rng: Random, pauses: bool = True) -> Totals:
    """Keeps the profiler's layout. Each step is stretched as a whole, so ranges still nest.

    Without `pauses`, each repetition starts as the last one ends, which makes the steps steady enough to replay.
    """
    text = seed(dest.name).decode()
    first, last = text.index("\n  {", text.index('"traceEvents"')), text.rindex("\n  ]")
    raws = re.findall(r"\n  \{.*?\n  \}", text[first:last], re.DOTALL)
    once = [raw for raw in raws if re.search(r'"ph": "[Mi]"|"cat": "Trace"', raw)]
    events = [(raw, json.loads(raw)) for raw in raws if raw not in once]
    fields = re.compile(r'"(ts|dur|id|correlation|External id|Ev Idx)": ([\d.]+)')
    origin, step, count, total = min(event["ts"] for _, event in events), 0, 0, 0
    span = max(event["ts"] + event.get("dur", 0) for _, event in events) - origin
    base = round(origin * 1000)
    with dest.open("w") as out:
        out.write(text[:first])
        while not step or out.tell() < size:
            stretch = rng.uniform(0.9, 1.1)
            for raw, event in events:
                at, parts = event["ts"] - origin, fields.split(raw)
                start, end = (round(t * 1000 * stretch) for t in (at, at + event.get("dur", 0)))
                if event["cat"] == "kernel":
                    end -= int((end - start) * rng.uniform(0, 0.08))
                    count, total = count + 1, total + end - start
                for i in range(1, len(parts), 3):
                    ns = {"ts": base + start, "dur": end - start}.get(parts[i])
                    value = int(parts[i + 1]) + step * STEP_IDS if ns is None else f"{ns // 1000}.{ns % 1000:03}"
                    parts[i : i + 2] = f'"{parts[i]}": ', str(value)
                out.write("".join(parts) + ",")
            step += 1
            base += STEP_NS if pauses else round(span * 1000 * stretch)
        out.write(",".join(once) + text[last:])
    return count, total


def nsys(dest: Path, size: int, rng: Random) -> Totals:
    """Adds an operator range around every launch call."""
    dest.write_bytes(seed(dest.name))
    db = sqlite3.connect(dest, isolation_level=None)
    kernel, runtime, *copies = (f"CUPTI_ACTIVITY_KIND_{kind}" for kind in ("KERNEL", "RUNTIME", "MEMCPY", "MEMSET"))
    db.executescript(f"""PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;
        INSERT INTO NVTX_EVENTS (start, end, eventType, text, globalTid, domainId)
        SELECT r.start - 20, r.end + 20, 59, 'op_' || (k.shortName % 40), r.globalTid, 0
        FROM {runtime} r JOIN {kernel} k USING (correlationId); BEGIN;""")
    moved = dict.fromkeys(("start", "end", "timestamp", "rawTimestamp"), "CAST({0} * :stretch AS INT) + :at")
    moved |= {"correlationId": "{0} + :ids", "gridId": "{0} + :ids", "value": "CAST({0} * :stretch / 1.1 AS INT)"}
    inserts, step, shift = [], 0, {"at": 0.0}
    for table in (kernel, runtime, *copies, "NVTX_EVENTS", "GPU_METRICS"):
        columns = [moved.get(c[1], "{0}").format(c[1]) for c in db.execute(f"PRAGMA table_info({table})")]
        if table == kernel:  # Its second column is `end`: shorten each kernel by up to 8%.
            columns[1] += " - (end - start) * (start * (:ids % 997 + 1) % 1009) / 12600"
        db.execute(f"CREATE TEMP TABLE first_{table} AS SELECT * FROM {table}")
        inserts.append(f"INSERT INTO {table} SELECT {', '.join(columns)} FROM first_{table}")
    while db.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").fetchone()[0] < size:
        step += 1
        shift = {"at": step * STEP_NS, "ids": step * STEP_IDS, "stretch": rng.uniform(0.9, 1.1)}
        for insert in inserts:
            db.execute(insert, shift)
    db.execute("UPDATE ANALYSIS_DETAILS SET duration = duration + :at, stopTime = stopTime + :at", shift)
    count, total = db.execute(f"SELECT count(*), sum(end - start) FROM {kernel}").fetchone()
    db.commit()
    return count, total


def ncu(dest: Path, size: int, rng: Random) -> Totals:
    """Either CSV page. Fractional measurements move by up to 8%; counts and attributes stay."""
    lines = seed(dest.name).decode().splitlines(keepends=True)
    (header, *rows), wide = csv.reader(lines), '"Metric Value"' not in lines[0]
    units, rows, at = rows[0], rows[wide:], header.index("gpu__time_duration.sum" if wide else "Metric Value")
    measured = [i for i, name in enumerate(header) if re.match(r"(?!launch|device)\w+__|Metric Value", name)]
    cells = [[(i, float(r[i]), len(m[1])) for i in measured if (m := re.fullmatch(r"\d+\.(\d+)", r[i]))] for r in rows]
    launches, count, total = len({row[0] for row in rows}), 0, 0
    with dest.open("w") as out:
        out.writelines(lines[: 1 + wide])
        while not count or out.tell() < size:
            for source, values, line in zip(rows, cells, lines[1 + wide :], strict=True):
                row = [str(int(source[0]) + count), *(cell.replace('"', '""') for cell in source[1:])]
                for i, value, digits in values:
                    row[i] = f"{value * (1 - 0.08 * rng.random()):.{min(digits, 3) if i == at else digits}f}"
                if wide or row[at - 2] == "Duration":
                    total += round(float(row[at]) * {"ns": 1, "us": 1e3, "ms": 1e6}[units[at] if wide else row[at - 1]])
                row, end = (row[:-1], '",\n') if line.endswith(",\n") else (row, '"\n')  # Metric rows stop early.
                out.write('"' + '","'.join(row) + end)
            count += launches
    return count, total


def proton(dest: Path, size: int, rng: Random) -> Totals:
    """One launch, on one line: every repetition is a later wave of new CTAs."""
    events = json.loads(seed(dest.name).decode())["traceEvents"]
    lanes = {event["pid"]: event["pid"].rsplit("CTA", 1) for event in events}
    span, wave = 1.1 * max(event["ts"] + event["dur"] for event in events), 0
    with dest.open("w") as out:
        out.write('{"displayTimeUnit":"ns","traceEvents":[')
        while not wave or out.tell() < size:
            stretch, moved = {pid: rng.uniform(0.9, 1.1) for pid in lanes}, []
            for event in events:
                (prefix, cta), k = lanes[event["pid"]], stretch[event["pid"]]
                start, end = round(event["ts"] * k, 3), round((event["ts"] + event["dur"]) * k, 3)
                times = {"ts": round(start + wave * span, 3), "dur": round(end - start, 3)}
                moved.append(event | times | {"pid": f"{prefix}CTA{int(cta) + wave * len(lanes)}"})
            out.write("," * bool(wave) + json.dumps(moved, separators=(",", ":"))[1:-1])
            wave += 1
        out.write("]}\n")
    return 1, None


def listing(dest: Path, size: int, rng: Random) -> Totals:
    """Renames functions (still valid manglings) and renumbers registers; encoding words are left as they are."""
    text = seed(dest.name).decode()
    with dest.open("w") as out:
        for copy in range(size // len(text) + 1):
            parts, offset = re.split(r"(?<=\bR)(\d+)", text), 4 * rng.randrange(40)
            parts[1::2] = (str(int(register) + offset) for register in parts[1::2])
            body = "".join(parts).replace("mix_rows", f"mix_rows_{copy}")
            for name in ("histogram", "stencil", "fill", "scale"):
                body = body.replace(f"{len(name)}{name}", f"{len(f'{name}_{copy}')}{name}_{copy}")
            out.write(body)
    return 0, None


MAKERS = {"triton.ndjson": triton, "kineto.json": kineto, "timeline.sqlite": nsys, "ncu_details.csv": ncu}
MAKERS |= {"ncu_raw.csv": ncu, "proton.chrome_trace": proton, "listing.sass": listing}


def grow(folder: Path, megabytes: int, names: Collection[str] = tuple(MAKERS)) -> dict[str, Totals]:
    """Writes each format to FOLDER/NAME/NAME, unless an earlier call did."""
    if not (expected := folder / "expected.json").exists():
        for name in names:
            (folder / name).mkdir(parents=True, exist_ok=True)
        with ProcessPoolExecutor() as pool:
            jobs = {n: pool.submit(MAKERS[n], folder / n / n, megabytes * 10**6, Random(n)) for n in names}
        expected.write_text(json.dumps({name: job.result() for name, job in jobs.items()}))
    return {name: (count, total) for name, (count, total) in json.loads(expected.read_text()).items()}


def parquet_export(database: Path, folder: Path) -> None:
    """The same tables as `nsys export -t parquetdir` writes them: a file for each that has rows."""
    folder.mkdir(parents=True)
    with closing(sqlite3.connect(database)) as db:
        for (table,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            declared = {column[1]: column[2].upper() for column in db.execute(f"PRAGMA table_info({table})")}
            if found := db.execute(f"SELECT * FROM {table}").fetchall():
                columns = {
                    name: pa.array(values, pa.int64() if "INT" in kind else pa.string() if kind == "TEXT" else None)
                    for (name, kind), values in zip(declared.items(), zip(*found, strict=True), strict=True)
                }
                pq.write_table(pa.table(columns, metadata={"table_name": table}), folder / f"{table}.parquet")


def long_run(folder: Path, launches: int, salt: int) -> Totals:
    """A timeline that repeats the seed's steps with their calls and ranges, and Nsight Compute's counters for one."""
    folder.mkdir(parents=True)
    (folder / "ncu_raw.csv").write_bytes(seed("ncu_raw.csv"))
    (folder / "timeline.sqlite").write_bytes(seed("timeline.sqlite"))
    kernel, *others = (f"CUPTI_ACTIVITY_KIND_{kind}" for kind in ("KERNEL", "RUNTIME", "MEMCPY", "MEMSET"))
    moved = {name: f"{name} + turn * {STEP_NS}" for name in ("start", "end")}
    moved["correlationId"] = f"correlationId + turn * {STEP_IDS}"
    shortened = {"end": f"{moved['end']} - (end - start) * ((start + turn * {salt}) * 7919 % 1009) / 12600"}
    with closing(sqlite3.connect(folder / "timeline.sqlite")) as db:
        db.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
        turns = launches // db.execute(f"SELECT count(*) FROM {kernel}").fetchone()[0]
        for table in (kernel, *others, "NVTX_EVENTS"):
            changed = moved | shortened if table == kernel else moved
            columns = ", ".join(changed.get(c[1], c[1]) for c in db.execute(f"PRAGMA table_info({table})"))
            db.executescript(f"""CREATE TEMP TABLE first AS SELECT * FROM {table};
                WITH RECURSIVE turns(turn) AS (SELECT 1 UNION ALL SELECT turn + 1 FROM turns LIMIT {turns})
                INSERT INTO {table} SELECT {columns} FROM turns CROSS JOIN first;
                DROP TABLE first""")
        count, total = db.execute(f"SELECT count(*), sum(end - start) FROM {kernel}").fetchone()
    return count, total
