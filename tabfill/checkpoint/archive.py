"""The checkpoint file: an uncompressed zip of one JSON manifest and NumPy arrays."""

import io
import math
import zipfile
from typing import IO, Any

import msgspec
import numpy as np

from tabfill.checkpoint.manifest import FORMAT_VERSION, FittedModel, Manifest
from tabfill.checkpoint.migrations import migrate
from tabfill.errors import TabfillError

MANIFEST = "tabfill.json"
MOST_BYTES = 1 << 30
HEAD_BYTES = 30 + len(MANIFEST)


def is_checkpoint(head: bytes) -> bool:
    """Whether a file that starts so is a checkpoint, whole or not."""
    return head.startswith(b"PK\x03\x04") and head[30:HEAD_BYTES] == MANIFEST.encode()


def write_checkpoint(model: FittedModel) -> bytes:
    buffer, manifest = io.BytesIO(), msgspec.structs.replace(model.manifest, format_version=FORMAT_VERSION)
    with zipfile.ZipFile(buffer, "w") as archive:
        # A bare ZipInfo carries no date, so the same model is the same bytes.
        archive.writestr(zipfile.ZipInfo(MANIFEST), msgspec.json.encode(manifest))
        for name, array in model.arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as member:
                np.save(member, np.asarray(array, order="C"), allow_pickle=False)
    if buffer.tell() > MOST_BYTES:
        raise TabfillError(
            f"the model is over the limit of {MOST_BYTES >> 20} MiB; use a smaller width or fewer members"
        )
    return buffer.getvalue()


def read_checkpoint(stream: IO[bytes], name: str) -> FittedModel:
    head = stream.read(HEAD_BYTES)
    if not is_checkpoint(head):
        raise TabfillError(f"{name} is not a tabfill checkpoint; make one with tabfill fit")
    if not stream.seekable():
        stream = io.BytesIO(head + stream.read(MOST_BYTES))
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
        migrate(manifest, arrays)
        return FittedModel(msgspec.convert(manifest, Manifest), arrays)
    except Exception as problem:
        # zipfile and NumPy answer damage with a dozen kinds of exception.
        if type(problem) is TabfillError:
            raise
        raise damaged(name, "it is cut short" if "not a zip file" in str(problem) else problem) from None


def damaged(name: str, cause: object) -> TabfillError:
    return TabfillError(f"{name} is a damaged checkpoint ({str(cause)[:200]}); copy it again or fit a new one")


def _read_manifest(text: bytes, name: str) -> dict[str, Any]:
    manifest = msgspec.json.decode(text, type=dict[str, Any])
    if (version := manifest["format_version"]) > FORMAT_VERSION:
        cause = f"newer than this release's {FORMAT_VERSION}; upgrade tabfill"
        raise TabfillError(f"{name} has checkpoint format {version}, {cause}")
    return manifest


def _read_array(content: bytes) -> Any:
    """Unlike numpy.load, this never allocates what a header merely claims."""
    stream = io.BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, by_column, dtype = np.lib.format.read_array_header_1_0(stream)
    if (
        by_column
        or dtype not in (np.float32, np.int32, np.bool_)
        or math.prod(shape) * dtype.itemsize != len(content) - stream.tell()
    ):
        raise ValueError("an array does not match its header")
    return np.frombuffer(content, dtype, offset=stream.tell()).reshape(shape)
