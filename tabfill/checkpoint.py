"""The checkpoint file: an uncompressed zip of one JSON manifest and NumPy arrays. docs/checkpoints.md describes it."""

import io
import math
import zipfile
from typing import IO, Annotated, Any, Literal, NamedTuple

import msgspec
import numpy as np
from msgspec import Meta, Struct

from tabfill.columns.categories import CategoryColumn
from tabfill.columns.numbers import CodeColumn
from tabfill.columns.schema import Schema
from tabfill.errors import TabfillError
from tabfill.limits import MOST_CLASSES, MOST_COLUMNS
from tabfill.options import Modelling, Reading
from tabfill.relations import Formula, Lookup

FORMAT_VERSION = 2
MANIFEST = "tabfill.json"
MOST_BYTES = 1 << 30
HEAD_BYTES = 30 + len(MANIFEST)


class Study(Struct, frozen=True):
    """What was learned from the table before any training."""

    rows: int
    reading: Reading
    modelling: Modelling
    schema: Schema
    hole_shares: dict[str, Annotated[float, Meta(ge=0, le=1)]]
    relations: list[Formula | Lookup]


class Training(Struct, frozen=True):
    seed: int
    settings: dict[str, bool | int | float | str]
    knots: Annotated[int, Meta(ge=2, le=256)]
    errors: list[tuple[float, float] | None]
    """For each used column, the held-out error and that of the mean or mode: RMSE, or the share wrong."""


class Manifest(Struct, frozen=True):
    format: Literal["tabfill"]
    format_version: int
    study: Study
    training: Training

    def __post_init__(self) -> None:
        study, used = self.study, self.study.schema.used
        sizes = {
            index: column.size for index, column in enumerate(used) if isinstance(column, CategoryColumn | CodeColumn)
        }
        indices = [index for absence in study.schema.absences for index in (absence.column, absence.cause)]
        indices += [index for relation in study.relations for index in (relation.target, *relation.sources)]
        if (
            not 0 < len(used) == len(self.training.errors)
            or study.hole_shares.keys() != set(study.schema.names)
            or not all(0 <= index < len(used) for index in indices)
        ):
            raise ValueError("its parts disagree about the columns")
        if not len(set(study.schema.names)) == len(study.schema.columns) <= MOST_COLUMNS:
            raise ValueError("it has repeated or too many columns")
        if 0 in sizes.values() or sum(sizes.values()) > MOST_CLASSES + 2 * MOST_COLUMNS:
            raise ValueError("it has too few or too many categories")
        codes = [(absence.cause, absence.value) for absence in study.schema.absences]
        codes += [(one.target, code) for one in study.relations if isinstance(one, Lookup) for code in one.answers]
        if not all(0 <= code < sizes[column] for column, code in codes if column in sizes):
            raise ValueError("a rule names an unknown category")


class _Version(Struct):
    format_version: int


class Checkpoint(NamedTuple):
    manifest: Manifest
    arrays: dict[str, Any]


def is_checkpoint(head: bytes) -> bool:
    """Whether a file that starts so is a checkpoint, whole or not."""
    return head.startswith(b"PK\x03\x04") and head[30:HEAD_BYTES] == MANIFEST.encode()


def write_checkpoint(checkpoint: Checkpoint) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        # A bare ZipInfo carries no date, so the same model is the same bytes.
        archive.writestr(zipfile.ZipInfo(MANIFEST), msgspec.json.encode(checkpoint.manifest))
        for name, array in checkpoint.arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as member:
                np.save(member, np.ascontiguousarray(array), allow_pickle=False)
    if buffer.tell() > MOST_BYTES:
        raise TabfillError(
            f"the model is over the limit of {MOST_BYTES >> 20} MiB; use a smaller width or fewer members"
        )
    return buffer.getvalue()


def read_checkpoint(stream: IO[bytes], name: str) -> Checkpoint:
    head = stream.read(HEAD_BYTES)
    if not is_checkpoint(head):
        raise TabfillError(f"{name} is not a tabfill checkpoint; make one with tabfill fit")
    if not stream.seekable():
        stream = io.BytesIO(
            head
            + b"".join(
                part
                for _, part in zip(range(1 + (MOST_BYTES >> 20)), iter(lambda: stream.read(1 << 20), b""), strict=False)
            )
        )
    size = stream.seek(0, io.SEEK_END)
    if size > MOST_BYTES:
        raise TabfillError(f"{name} is over the limit of {MOST_BYTES >> 20} MiB for a checkpoint")
    try:
        with zipfile.ZipFile(stream) as archive:
            members = archive.infolist()
            if (
                any(member.compress_type != zipfile.ZIP_STORED for member in members)
                or sum(member.file_size for member in members) > size
            ):
                raise ValueError("its members claim more room than the file has")
            manifest = _read_manifest(archive.read(MANIFEST), name)
            arrays = {
                member.filename.removesuffix(".npy"): _read_array(archive.read(member))
                for member in members
                if member.filename != MANIFEST
            }
    except Exception as problem:
        # zipfile and NumPy answer damage with a dozen kinds of exception.
        if type(problem) is TabfillError:
            raise
        raise damaged(name, "it is cut short" if "not a zip file" in str(problem) else problem) from None
    if manifest.format_version == 1 and "marginals/discrete" in arrays:
        # Format 1 had no logarithmic intervals. The settings that it lacks are off by default.
        arrays["calibration/origins"] = np.zeros(arrays["marginals/discrete"].shape, np.float32)
    return Checkpoint(manifest, arrays)


def damaged(name: str, cause: object) -> TabfillError:
    return TabfillError(f"{name} is a damaged checkpoint ({str(cause)[:200]}); copy it again or fit a new one")


def _read_manifest(text: bytes, name: str) -> Manifest:
    version = msgspec.json.decode(text, type=_Version).format_version
    if version > FORMAT_VERSION:
        raise TabfillError(
            f"{name} has checkpoint format {version}, newer than this release's {FORMAT_VERSION}; upgrade tabfill"
        )
    return msgspec.json.decode(text, type=Manifest)


def _read_array(content: bytes) -> Any:
    """Unlike numpy.load, this never allocates what a header merely claims."""
    stream = io.BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, by_column, dtype = np.lib.format.read_array_header_1_0(stream)
    if (
        by_column
        or dtype not in (np.float32, np.bool_)
        or math.prod(shape) * dtype.itemsize != len(content) - stream.tell()
    ):
        raise ValueError("an array does not match its header")
    return np.frombuffer(content, dtype, offset=stream.tell()).reshape(shape)
