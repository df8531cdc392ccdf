"""Turns the PATHs of an ingest into files, each with its run and tags."""

import io
import json
import os
import re
import shutil
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import BinaryIO, NamedTuple

from warphouse._pipeline import TAGS_FILE
from warphouse._pipeline.own_files import own_outputs
from warphouse._store.log import Source
from warphouse._system.hashing import checksum, checksum_stream
from warphouse.errors import UsageError, _unknown
from warphouse.ingest._bundle.folders import FILES, UNFINISHED, fault, half_written
from warphouse.ingest._plugins import plugins

_EXTENSIONS = re.compile(r"(?<=.)(?:\.pt\.trace|\.bin)?\.[\w-]+?(?:\.gz|\.zstd?)?$")
_PLACEHOLDER = re.compile(r"(\*\*/|\*\*|\*|\?|\{[^{}]*\})")
_FIELD = re.compile(r"\{(\w+)\}")
_LOG_ENTRY = re.compile(r"(?P<warehouse>(?:.*/)?)log/\d{20}\.json", re.DOTALL)
_WAREHOUSE_FOLDERS = ("checkpoints", "data", "derived", "log", "queries", "staging")
_CATALOG_FILE = re.compile(r"\.catalog\..*|.*\.duckdb")
_ODD_KEY = "a key with //, /./, /../ or a control character cannot be read. Copy the object to another key"
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


class Found(NamedTuple):
    """A file under a PATH, or a folder that is one source."""

    path: str
    relative: str
    origin: str
    size: int
    modified: float
    named: bool  # Given as a PATH itself.
    error: str | None = None
    version: str | None = None  # An S3 object's ETag, or what the file system says of a local file.
    members: tuple["Found", ...] = ()  # The files of a folder, by name.
    written_by: str | None = None  # The command of ours that wrote it, where that is known.

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    def open(self) -> BinaryIO:
        if not self.path.startswith("s3://"):
            return Path(self.path).open("rb")
        from warphouse._store.s3 import ObjectReader

        return io.BufferedReader(ObjectReader(self.path, self.size, self.version), 8 << 20)

    def checksum(self) -> str:
        if self.members:
            return checksum(json.dumps([(member.name, member.checksum()) for member in self.members]).encode())
        with self.open() as stream:
            return checksum_stream(stream, self.size)

    def has_changed(self, content_hash: str) -> bool:
        """Whether its first `size` bytes may differ from those that were hashed. A log that only grew has not."""
        if self.path.startswith("s3://"):
            return False  # Each request names the version.
        statuses = [(file, Path(file.path).stat()) for file in self.members or [self]]
        if all(_version(status) == file.version for file, status in statuses):
            return False
        for file, status in statuses:
            is_other_file = not str(file.version).startswith(f"{status.st_ino}-")
            if is_other_file and status.st_size != file.size:
                return True
        return self.checksum() != content_hash

    def local(self, scratch: Path) -> Path:
        if not self.path.startswith("s3://"):
            return Path(self.path)
        with self.open() as source, (scratch / "download").open("wb") as copy:
            shutil.copyfileobj(source, copy)
        return scratch / "download"


class Candidate(NamedTuple):
    file: Found
    run: str
    tags: dict[str, str]
    run_from: str  # `option`, `pattern` or `path`.


class _Listed(NamedTuple):
    file: Found
    implied: str  # The run name that its PATH implies.
    tags: dict[str, str]  # From tags files.


class _Stored(NamedTuple):
    """The warehouse's sources."""

    at_path: Mapping[str, Source]
    is_replaced: bool  # By --replace.


def printable(text: str) -> str:
    """File names need not be UTF-8, but stored text must."""
    return text.encode(errors="backslashreplace").decode()


def compile_pattern(pattern: str) -> re.Pattern[str]:
    """It may match the last parts of a path only."""
    pieces, names = [], set()
    for piece in _PLACEHOLDER.split(pattern):
        if not piece.startswith("{"):
            if "{" in piece or "}" in piece:
                raise UsageError(f"--pattern {pattern!r} has a brace that does not close")
            pieces.append(_WILDCARDS.get(piece) or re.escape(piece))
        elif not (name := piece[1:-1]).isidentifier():
            raise UsageError(f"--pattern needs a name between its braces, as in bsz{{bsz}}, not {piece!r}")
        else:
            pieces.append(f"(?P={name})" if name in names else f"(?P<{name}>[^/]+?)")
            names.add(name)
    return re.compile("(?:.*/)??" + "".join(pieces), re.DOTALL)


def _version(status: os.stat_result) -> str:
    return f"{status.st_ino}-{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"


def _describe(path: Path, relative: str, origin: str, named: bool) -> Found:
    try:
        status = path.stat()
    except OSError as error:
        return Found(str(path), relative, origin, 0, 0, named, f"{error.strerror}. Check the path")
    error_text = None if path.is_file() else "not a regular file. Save it to one first"
    return Found(str(path), relative, origin, status.st_size, status.st_mtime, named, error_text, _version(status))


def _is_warehouse(folder: Path) -> bool:
    return any(_LOG_ENTRY.fullmatch(f"log/{entry.name}") for entry in (folder / "log").glob("*.json"))


def _walk(root: Path) -> Iterator[Found]:
    seen: set[Path] = set()
    failures: list[OSError] = []
    for folder, folders, names in os.walk(root, onerror=failures.append, followlinks=True):
        here = Path(folder)
        if here.resolve() in seen:
            folders.clear()
            continue
        seen.add(here.resolve())
        if "log" in folders and _is_warehouse(here):  # Profiles may lie beside its own files, as with `--warehouse .`.
            folders[:] = [name for name in folders if name not in _WAREHOUSE_FOLDERS]
            names[:] = [name for name in names if not _CATALOG_FILE.fullmatch(name)]
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for path in (here / name for name in sorted(names) if not name.startswith("._")):
            if path.is_file():
                yield _describe(path, path.relative_to(root).as_posix(), str(root), named=False)
    for failure in failures:
        yield Found(str(failure.filename), "", str(root), 0, 0, False, f"{failure.strerror}. Check its permissions")


def stem(name: str) -> str:
    return _EXTENSIONS.sub("", name)


def _expand_s3(url: str) -> tuple[str, list[Found]]:
    from warphouse._store import s3

    (bucket, key), (parent, _, name) = s3.split_url(url), url.rpartition("/")
    if found := s3.head(url):
        when = found["last_modified"].timestamp()
        return stem(name), [Found(url, name, f"{parent}/{stem(name)}", found["size"], when, True, None, found["e_tag"])]
    objects, odd_keys = s3.list_objects(url)
    listed = {each["path"].removeprefix(key).lstrip("/"): each for each in objects}
    unreadable = [Found(f"s3://{bucket}/{odd}", "", url, 0, 0, False, _ODD_KEY) for odd in odd_keys]
    if not listed and not unreadable:
        return name, [Found(url, name, url, 0, 0, True, "there is no such object or prefix. Check the path")]
    folders = {str(parent) for path in listed for parent in PurePosixPath(path).parents}  # Some clients store these.
    warehouses = {entry["warehouse"] for path in listed if (entry := _LOG_ENTRY.fullmatch(path))}
    stores = tuple(f"{warehouse}{folder}/" for warehouse in warehouses for folder in _WAREHOUSE_FOLDERS)
    return name, unreadable + [
        Found(
            f"s3://{bucket}/{each['path']}",
            path,
            url,
            each["size"],
            each["last_modified"].timestamp(),
            False,
            None,
            each["e_tag"],
        )
        for path, each in listed.items()
        if path and path not in folders and not path.startswith(stores) and not re.search(r"(^|/)\.(_|[^/]*/)", path)
    ]


def _expand(given: str) -> tuple[str, list[Found]]:
    """The run name that a PATH implies, and its files."""
    if given.startswith("s3://"):
        return _expand_s3("s3://" + given.removeprefix("s3://").rstrip("/"))
    shown = Path(os.path.abspath(Path(given).expanduser()))  # noqa: PTH100 - a link keeps its own name.
    if shown.is_dir():
        return shown.name, list(_walk(shown.resolve()))
    path = shown.parent.resolve() / shown.name
    # `profile.sqlite` and `profile.ncu-rep` side by side are one run.
    return stem(path.name), [_describe(path, path.name, str(path.with_name(stem(path.name))), named=True)]


def _refuse_half_written(files: Sequence[Found]) -> Iterator[Found]:
    """The files, with an error on those of a snapshot whose export did not finish."""
    unfinished = tuple(file.path.removesuffix(UNFINISHED) for file in files if file.name == UNFINISHED)
    endings = tuple(f"/{name}" for name in FILES.values())
    for file in files:
        if file.error or not file.path.endswith(endings):
            yield file
        elif not file.path.startswith("s3://"):
            yield file._replace(error=fault(Path(file.path).parent.parent))
        elif file.path.startswith(unfinished):
            yield file._replace(error=half_written(f"{UNFINISHED} lies above it"))
        else:
            yield file


def _own_tags(file: Found) -> dict[str, str]:
    try:
        with file.open() as stream:
            return {key: str(value) for key, value in json.load(stream)["tags"].items()}
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise UsageError(f'{file.path} must hold {{"tags": {{NAME: VALUE}}}} ({error!r}). Mend or delete it') from None


def _is_tags_file(file: Found) -> bool:
    return file.name == TAGS_FILE and not file.named


def _awaits_its_plugin(folder: Found, stored: _Stored) -> bool:
    """Whether a folder stays one source, because it is stored as one by a plug-in that is not installed."""
    from warphouse.ingest._reader import reader_named

    source = stored.at_path.get(printable(folder.path))
    if source is None or source.reading is None or reader_named(source.reading.format):
        return False
    return not stored.is_replaced or folder.checksum() == source.content_hash


def _was_found_alone(file: Found, stored: _Stored) -> bool:
    """Whether a search of its folder stored it as a source of its own."""
    source = stored.at_path.get(printable(file.path))
    return source is not None and source.path.startswith(f"{source.origin}/")


def _joint_sources(folder: str, members: Sequence[Found], stored: _Stored) -> list[Found]:
    """The sources that are several of a folder's files."""
    if not plugins() and all(_was_found_alone(member, stored) for member in members):
        return []  # An unchanged folder need not import the readers.
    from warphouse.ingest._reader import recognise_folder, recognise_groups

    by_name = {member.name: member for member in members}
    whole = _as_folder(folder, members)
    if recognise_folder(list(by_name)):
        return [whole]
    groups = [_as_group(folder, [by_name[name] for name in names]) for names in recognise_groups(list(by_name))]
    return [whole] if not groups and _awaits_its_plugin(whole, stored) else groups


def _as_group(folder: str, members: Sequence[Found]) -> Found:
    """Its name is what its files' names begin with, and a star."""
    name = os.path.commonprefix([member.name for member in members]) + "*"  # noqa: RUF071 - these are names, not paths.
    below = members[0].relative.removesuffix(members[0].name)
    return _as_folder(folder, members)._replace(path=f"{folder}/{name}", relative=below + name, named=False)


def _as_folder(path: str, members: Sequence[Found]) -> Found:
    first = members[0]
    below = first.relative.rpartition("/")[0]
    return Found(
        path=path,
        relative=below or path.rpartition("/")[2],
        origin=first.origin,
        size=sum(member.size for member in members),
        modified=max(member.modified for member in members),
        named=not below,
        members=tuple(members),
    )


def _sources(files: Sequence[Found], stored: _Stored) -> Iterator[Found]:
    """The files, but for those that a reader claims together, which come as one."""
    by_folder: defaultdict[str, list[Found]] = defaultdict(list)
    for file in files:
        if file.named or file.error:
            yield file
        elif not _is_tags_file(file):
            by_folder[file.path.rpartition("/")[0]].append(file)
    for folder, members in by_folder.items():
        members.sort(key=lambda member: member.name)
        joint = _joint_sources(folder, members, stored)
        yield from joint
        taken = {member.path for source in joint for member in source.members}
        for member in members:
            # An empty S3 object on its own is most likely the marker of an empty folder.
            if member.path not in taken and (member.size or not member.path.startswith("s3://")):
                yield member


def _inherited_tags(source: Found, tags_by_folder: Mapping[str, dict[str, str]]) -> dict[str, str]:
    """From the tags files in and above its folder. The nearest has the last word."""
    file = source.members[0] if source.members else source
    tags: dict[str, str] = {}
    for folder in sorted(tags_by_folder):
        if file.relative.startswith(folder):
            tags |= tags_by_folder[folder]
    return tags


def _is_template(run: str, fields: Collection[str]) -> bool:
    """Whether `--run` names a field of the pattern. Other braces are part of the name."""
    named = _FIELD.findall(run)
    unknown = [name for name in named if name not in fields]
    is_template = len(unknown) < len(named)
    if unknown and fields:
        fault = _unknown("field of --pattern", unknown[0], fields)
        if is_template:
            raise UsageError(f"--run {run!r}: {fault}")
        warnings.warn(f"--run {run!r} is taken as it stands: {fault}", stacklevel=4)
    return is_template


def _filled(template: str, parts: Mapping[str, str]) -> str:
    return _FIELD.sub(lambda field: parts[field[1]], template)


def _listed(paths: Sequence[str], stored: _Stored) -> Iterator[_Listed]:
    for given in paths:
        implied, files = _expand(given)
        tags_by_folder = {
            file.relative.removesuffix(TAGS_FILE): _own_tags(file) for file in files if _is_tags_file(file)
        }
        commands = own_outputs(files)
        for file in _sources(list(_refuse_half_written(files)), stored):
            marked = file._replace(written_by=commands.get(file.path))
            yield _Listed(marked, implied, _inherited_tags(file, tags_by_folder))


def _with_named_groups(listed: Sequence[_Listed]) -> Iterator[_Listed]:
    """Files of one folder that were given as PATHs of one run, as by `*.csv`, are grouped as in that folder."""
    by_folder: defaultdict[str, dict[str, _Listed]] = defaultdict(dict)
    for each in listed:
        if each.file.named and not (each.file.members or each.file.error):
            by_folder[each.file.path.rpartition("/")[0]][each.file.name] = each
    taken: set[str] = set()
    for folder, by_name in by_folder.items():
        if len(by_name) == 1:
            continue
        from warphouse.ingest._reader import recognise_groups

        for names in recognise_groups(sorted(by_name)):
            group = _as_group(folder, [by_name[name].file for name in names])
            taken.update(member.path for member in group.members)
            yield by_name[names[0]]._replace(file=group._replace(origin=folder))
    yield from (each for each in listed if each.file.path not in taken)


def _matches(pattern: str, listed: Sequence[_Listed]) -> list[re.Match[str] | None]:
    """If the pattern matches no path below a PATH, it may begin with the name of that folder."""
    matcher = compile_pattern(pattern)
    below = [each.file.relative for each in listed]
    within = [each.file.relative if each.file.named else f"{each.implied}/{each.file.relative}" for each in listed]
    for paths in (below, within):
        matches = [matcher.fullmatch(printable(path)) for path in paths]
        if any(matches):
            return matches
    if first := next((each.file for each in listed if not each.file.error), None):
        raise UsageError(f"--pattern {pattern!r} matches no file. It is tried on paths such as {first.relative!r}")
    return matches


def discover(
    paths: Sequence[str],
    run: str | None,
    tags: Mapping[str, str],
    pattern: str | None,
    stored: Iterable[Source] = (),
    replace: bool = False,
) -> list[Candidate]:
    """`stored` are the warehouse's sources."""
    if run is not None and not run.strip():
        raise UsageError("--run needs a name")
    fields = compile_pattern(pattern).groupindex if pattern else {}
    template = run if run and _is_template(run, fields) else None
    listed = list(_listed(paths, _Stored({source.path: source for source in stored}, replace)))
    if run and not pattern:
        listed = list(_with_named_groups(listed))
    matches = _matches(pattern, listed) if pattern else [None] * len(listed)
    candidates: dict[tuple[str, str], Candidate] = {}
    for (file, implied, inherited), match in zip(listed, matches, strict=True):
        parts = match.groupdict() if match else {}
        if run and not template:
            name, run_from = run, "option"
        elif template and match:
            name, run_from = _filled(template, parts), "pattern"
        elif "run" in parts:
            name, run_from = parts["run"], "pattern"
        else:
            name, run_from = implied or "root", "path"
        parts.pop("run", None)
        candidate = Candidate(file, printable(name), {**inherited, **tags, **parts}, run_from)
        candidates.setdefault((candidate.run, file.path), candidate)
    return list(candidates.values())
