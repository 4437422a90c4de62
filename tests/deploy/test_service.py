"""The systemd unit and the example config."""

import re
import subprocess
from dataclasses import replace

import pytest

from rig.daemon import DEPLOY, deployed
from rig.support import SPAMNB, need_program
from spamnb.settings import Settings, load_settings

EXAMPLE = DEPLOY / "spamnb.toml"
COMMENTED_OUT = re.findall(r"(?m)^#(\w+ = .*)", EXAMPLE.read_text())


def test_the_example_config_changes_only_the_model_and_the_next_hop():
    assert load_settings({}, EXAMPLE) == replace(
        Settings(), model="/var/lib/spamnb/model.db", forward="127.0.0.1:10026"
    )


@pytest.mark.parametrize("line", COMMENTED_OUT)
def test_each_commented_setting_loads(tmp_path, line):
    config = tmp_path / "spamnb.toml"
    config.write_text(line)
    assert getattr(load_settings({}, config), line.split()[0])


@pytest.mark.parametrize(
    ("name", "exposure"),
    [("spamnb", 15), ("spamnb-web", 15), ("spamnb-digest", 15), ("spamnb-watch", 20)],
)
def test_systemd_finds_each_unit_sound_and_hardened(tmp_path, name, exposure):
    unit = tmp_path / f"{name}.service"
    unit.write_text(deployed(f"systemd/{unit.name}", {"/usr/local/bin/spamnb": SPAMNB}))
    for check in (["verify"], ["security", "--offline=true", f"--threshold={exposure}"]):
        command = [need_program("systemd-analyze"), *check, unit]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        assert unit.name not in done.stderr
