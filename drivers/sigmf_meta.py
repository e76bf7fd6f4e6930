"""The parts of SigMF 1.2 metadata that decide what the samples mean, and the folders that hold them."""

import posixpath
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta, Struct, field

from ..pipeline import InputError
from .binary import File
from .reader import MAX_CHANNELS, faults_of

MAX_METADATA_BYTES = 2**27
MAX_METADATA_ITEMS = 2**22  # objects and arrays, which take far more memory than their text
MAX_MEMBERS, MAX_STREAMS = 100_000, 4096  # of an archive, and of a collection
META, DATA, COLLECTION = ".sigmf-meta", ".sigmf-data", ".sigmf-collection"
ARCHIVES = (".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip")

_NOT_JSON = re.compile(rb"(?:NaN|-?Infinity)(?=\s*[,\]}])")  # which Python's json module writes all the same

Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Document = TypeVar("Document")


def _core(name: str) -> str:
    return f"core:{name}"


class Unread(Struct):
    """An object whose content is of no use here."""


class Element(Struct):
    point: tuple[float, float, float] | None = None


class Extension(Struct):
    name: str
    optional: bool = True


class Global(Struct, rename=_core):
    datatype: str
    sample_rate: float | None = None
    num_channels: Annotated[int, Meta(ge=1, le=MAX_CHANNELS)] = 1
    offset: Count = 0
    trailing_bytes: Count = 0
    dataset: str | None = None
    metadata_only: bool = False
    extensions: list[Extension] | Unread = []  # a mapping before version 1
    channel_index: Count | None = field(default=None, name="spatial:channel_index")


class Capture(Struct, rename=_core):
    sample_start: Count = 0
    global_index: Count | None = None
    header_bytes: Count = 0
    frequency: float | None = None
    datetime: str | None = None
    geometry: list[Element] | None = field(default=None, name="spatial:element_geometry")
    gap_estimated: bool = field(default=False, name="mainlobe:gap_estimated")
    phase_offset: float = field(default=0.0, name="spatial:phase_offset")
    calibration: Unread | None = field(default=None, name="spatial:calibration")

    @property
    def time(self) -> float | None:
        try:
            moment = datetime.fromisoformat(self.datetime or "")
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        except ValueError:
            return None


class Recording(Struct):
    facts: Global = field(name="global")
    captures: list[Capture] = []


class Member(Struct):
    name: str
    hash: str = ""


class Members(Struct, rename=_core):
    streams: Annotated[list[Member | tuple[str, str]], Meta(max_length=MAX_STREAMS)] = []
    geometry: list[Element] | None = field(default=None, name="spatial:element_geometry")


class Collection(Struct):
    collection: Members


@dataclass
class Folder:
    """A directory or an archive."""

    path: Path
    size: Callable[[str], int | None]  # of a member, or None if it is absent
    open: Callable[[str], AbstractContextManager[File]]
    names: tuple[str, ...] = ()  # of an archive's members

    def text(self, name: str) -> bytes:
        if (size := self.size(name)) is None:
            raise InputError(f"{self.path / name} is missing")
        if size > MAX_METADATA_BYTES:
            raise InputError(f"{self.path / name} is larger than the limit of {MAX_METADATA_BYTES} bytes")
        with self.open(name) as file:
            return file.read(size)

    def load(self, name: str, kind: type[Document]) -> Document:
        with faults_of(self.path / name, ValueError, RecursionError, msgspec.MsgspecError):
            if (text := self.text(name)).count(b"{") + text.count(b"[") > MAX_METADATA_ITEMS:
                raise InputError(
                    f"{self.path / name} has over {MAX_METADATA_ITEMS} entries: split the recording"
                )
            text = _NOT_JSON.sub(b"null", text) if b"NaN" in text or b"Infinity" in text else text
            return msgspec.json.decode(text.decode("utf-8-sig", "replace"), type=kind, strict=False)


def locate(path: Path, wanted: str | None) -> tuple[Folder, str]:
    """The folder, and the name in it of the metadata or collection that `path` stands for."""
    if not path.name.lower().endswith(ARCHIVES):
        folder = Folder(
            path.parent,
            lambda name: (path.parent / name).stat().st_size if (path.parent / name).is_file() else None,
            lambda name: (path.parent / name).open("rb", buffering=0),
        )
        return folder, path.with_suffix(META).name if path.suffix == DATA else path.name
    folder = _archive(path)
    listed = [n for n in folder.names if n.endswith((META, COLLECTION)) and not Path(n).name.startswith("._")]
    if wanted is None:
        found = [name for name in listed if name.endswith(COLLECTION)] or listed
    else:
        found = [n for n in listed if wanted in (n, Path(n).name, Path(n).stem, posixpath.splitext(n)[0])]
    if not listed:
        raise InputError(f"{path} holds no SigMF recording")
    if len(found) != 1:
        choices = ", ".join(posixpath.splitext(name)[0] for name in listed[:20])
        raise InputError(f"choose one recording of {path} with --dataset: {choices}")
    return folder, found[0]


def beside(name: str, other: str) -> str:
    """The member `other` in the directory of `name`. Metadata may not point anywhere else."""
    if re.search(r"[/\\\0]", other) or other in ("", ".", ".."):
        raise InputError(f"{name} refers to {other[:80]!r}, but SigMF allows only a file in the same folder")
    return posixpath.join(posixpath.dirname(name), other)


def points(geometry: list[Element] | None) -> list[tuple[float, float, float]] | None:
    """The elements' positions, if every one is known."""
    known = [element.point for element in geometry or () if element.point]
    return known if geometry and len(known) == len(geometry) else None


def _archive(path: Path) -> Folder:
    import lzma
    import tarfile
    import zipfile
    import zlib
    from itertools import islice

    damage = (
        tarfile.TarError,
        zipfile.BadZipFile,
        zlib.error,
        lzma.LZMAError,
        EOFError,
        ValueError,
        MemoryError,
    )
    zipped, members = path.suffix.lower() == ".zip", {}
    with faults_of(path, *damage):
        if zipped:
            with zipfile.ZipFile(path) as bundle:
                sizes = {member.filename: member.file_size for member in bundle.infolist()}
        else:
            with tarfile.open(path) as tar:
                members = {member.name: member for member in islice(tar, MAX_MEMBERS) if member.isfile()}
            sizes = {name: member.size for name, member in members.items()}

    @contextmanager
    def open_member(name: str) -> Iterator[File]:
        with faults_of(path, *damage, RuntimeError):  # zipfile's word for encrypted or unknown methods
            if zipped:
                with zipfile.ZipFile(path) as bundle, bundle.open(name) as file:
                    yield file
            else:
                with tarfile.open(path) as tar:
                    yield tar.extractfile(members[name])

    return Folder(path, sizes.get, open_member, tuple(sizes))
