import os
from pathlib import Path

import pytest

from rig.support import make_message
from spamnb.settings import Settings
from spamnb.store.handle import Store


def mode_of(path):
    return os.stat(path).st_mode & 0o777


@pytest.mark.parametrize(
    ("folder", "mode"),
    [
        (0o755, 0o600),
        (0o1777, 0o600),
        (0o750, 0o640),
        (0o2755, 0o640),
        (0o2770, 0o660),
        (0o775, 0o660),
    ],
)
def test_a_new_model_is_shared_only_with_a_group_that_its_folder_sets_apart(tmp_path, folder, mode):
    tmp_path.chmod(folder)
    store = Store(str(tmp_path / "m"))
    store.model.create()
    store.site_data.restore({"a": b"b"})
    assert list(map(mode_of, tmp_path.iterdir())) == [mode, mode]


def test_a_users_own_data_is_private_and_is_made_so_again(spamnb):
    model = Path(Settings().model_location)
    files = model, f"{model}.site"
    spamnb("init")
    spamnb("rule", "block", "example.com")
    assert list(map(mode_of, (model.parent, *files))) == [0o700, 0o600, 0o600]
    for number, (before, after) in enumerate([(0o644, 0o600), (0o664, 0o660), (0o640, 0o640)]):
        for path in files:
            os.chmod(path, before)
        spamnb("train", "--ham", "-", stdin=make_message("ham", number))
        assert list(map(mode_of, files)) == [after, after]


def test_a_named_model_keeps_its_readers_but_its_backup_has_none(spamnb, tmp_path):
    Store(model := str(tmp_path / "m")).model.create()
    os.chmod(model, 0o644)
    spamnb("train", "--ham", "-", "--model", model, stdin=make_message("ham", 1))
    spamnb("copy", model, tmp_path / "backup")
    assert (mode_of(model), mode_of(tmp_path / "backup")) == (0o644, 0o600)
