"""Copies of the model, the rules and the history from before an upgrade, for going back."""

import shutil
import time
from contextlib import suppress
from pathlib import Path

from spamnb.errors import ModelError, TemporaryError
from spamnb.learning.copy import copy_model
from spamnb.store.handle import Store
from spamnb.store.migrate import MODEL

FOLDER = Path("/var/backups/spamnb")
KEPT = 3


def is_outdated(model: str) -> bool:
    """Whether its next lesson changes the model into a format that its release cannot read."""
    with suppress(ModelError, TemporaryError):
        if (store := Store(model).model).exists():
            with store.reading() as view:
                return 0 < view.format < len(MODEL.steps)
    return False


def back_up(model: str, version: str) -> Path:
    """The copy, which is whole or not there. Only the newest few stay. Raises as `copy` does."""
    FOLDER.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = FOLDER / "unfinished"
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(mode=0o700)
    try:
        copy_model(model, str(draft / "model.db"), force=False)
        now = time.strftime("%Y%m%d-%H%M%S", time.gmtime())
        folder = draft.rename(FOLDER / f"{now}-before-{version}")
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    for old in sorted(set(FOLDER.glob("[0-9]*-before-*")) - {folder})[: 1 - KEPT]:
        shutil.rmtree(old)
    return folder / "model.db"


def restore_format(model: str, copy: Path) -> None:
    """For the earlier release, if this one has written to the model since that copy."""
    if not is_outdated(model):
        copy_model(str(copy), model, force=True, model_only=True)
