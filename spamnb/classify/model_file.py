"""The file that holds a news model or a table model.

One line of text names the kind and the format version. A zip archive follows, with a JSON
description and numpy arrays of numbers; nothing in it is a pickle. A file is replaced whole or
not at all. Reading raises ModelError, and writing raises ModelError or TemporaryError.
"""

from __future__ import annotations

import errno
import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Literal, TypeVar

from spamnb.errors import ModelError, TemporaryError
from spamnb.store.handle import is_url
from spamnb.store.kind import APPLICATION_ID_AT, CLASSIFIER_LINE
from spamnb.store.migrate import MODEL

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Arrays = Mapping[str, NDArray[Any]]

Kind = Literal["news", "table"]
Model = TypeVar("Model")

FORMAT = 1
MAX_UNPACKED = 4 << 30
_DESCRIPTION = "description.json"


def classifier_kind(path: str) -> Kind | None:
    """Which classifier the file holds; None for any other file, or one that cannot be read."""
    try:
        found = CLASSIFIER_LINE.match(_start_of(path))
    except OSError:
        return None
    if not found:
        return None
    return "news" if found[1] == b"news" else "table"


def check_replaceable(path: str, kind: Kind) -> None:
    """Refuse a path that a new model of this kind may not take. Call it before a long training."""
    _refuse_url(path, kind)
    target = Path(path)
    if not target.exists():
        if not target.parent.is_dir():
            raise ModelError(f"{target.parent}: no such folder for the model")
    elif classifier_kind(path) != kind and not (target.is_file() and not _start_of(path)):
        raise ModelError(f"{path} is {_what_else(path, kind)}; it was left as it is")


def save_classifier(path: str, kind: Kind, description: object, arrays: Arrays) -> None:
    """Write a model in place of the old one, whose permissions it keeps."""
    check_replaceable(path, kind)
    target = Path(path).resolve()
    draft = target.with_name(f".spamnb-{os.urandom(8).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                _copy_access(target, draft)
            _write(file, kind, description, arrays)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        failure = TemporaryError if error.errno in (errno.ENOSPC, errno.EDQUOT) else ModelError
        raise failure(f"cannot write the model {path}: {error.strerror}") from error
    finally:
        draft.unlink(missing_ok=True)


def load_classifier(path: str, kind: Kind, build: Callable[[Any, Arrays], Model]) -> Model:
    """Return `build(description, arrays)`. Whatever `build` cannot use counts as damage."""
    import zipfile
    import zlib

    _refuse_url(path, kind)
    if not os.path.exists(path):
        raise ModelError(f"{path}: no such model; `spamnb {kind} train` makes one")
    found = CLASSIFIER_LINE.match(_start_of(path))
    if not found or found[1].decode() != kind:
        raise ModelError(f"{path} is {_what_else(path, kind)}")
    if int(found[2]) != FORMAT:
        raise ModelError(
            f"{path} has format {int(found[2])}, and this spamnb reads format {FORMAT}; "
            "upgrade spamnb, or train the model again"
        )
    damage = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError)
    try:
        return build(*_read(path))
    except (*damage, LookupError, TypeError, ValueError) as error:
        raise ModelError(f"{path} is damaged ({error}); train it again") from error


def _refuse_url(path: str, kind: Kind) -> None:
    if is_url(path):  # not repeated: it may hold a password
        raise ModelError(f"a {kind} model is a file; only a mail model can be kept in Redis")


def _start_of(path: str) -> bytes:
    if not os.path.isfile(path):  # opening a pipe would wait for ever
        return b""
    with open(path, "rb") as file:
        return file.read(100)


def _what_else(path: str, wanted: Kind) -> str:
    if other := classifier_kind(path):
        return f"a {other} model (for `spamnb {other}`), not a {wanted} model"
    if _start_of(path).startswith(MODEL.application_id, APPLICATION_ID_AT):
        return f"a mail model (for `spamnb score`), not a {wanted} model"
    if os.path.isdir(path):
        return f"a folder, not a {wanted} model"
    return f"not a {wanted} model"


def _copy_access(old: Path, new: Path) -> None:
    status = old.stat()
    if os.geteuid() == 0:
        os.chown(new, status.st_uid, status.st_gid)
    new.chmod(status.st_mode & 0o777)


def _write(file: BinaryIO, kind: Kind, description: object, arrays: Arrays) -> None:
    import zipfile

    from numpy.lib.format import write_array

    file.write(f"spamnb {kind} model, format {FORMAT}\n".encode())
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        with archive.open(_DESCRIPTION, "w") as member:
            member.write(json.dumps(description, allow_nan=False).encode())
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                write_array(member, array, allow_pickle=False)


def _read(path: str) -> tuple[Any, Arrays]:
    import zipfile

    from numpy.lib.format import read_array

    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED:
            raise ValueError(f"it unpacks to over {MAX_UNPACKED >> 30} GiB")
        arrays = {}
        for name in archive.namelist():
            if name != _DESCRIPTION:
                with archive.open(name) as member:
                    arrays[name.removesuffix(".npy")] = read_array(member, allow_pickle=False)
        return json.loads(archive.read(_DESCRIPTION)), arrays
