import json
import re

from rig.support import ROOT
from spamnb.settings import DECLARED, load_settings


def test_status_before_any_training_says_what_is_missing(spamnb, home):
    status = json.loads(spamnb("status", "--json").stdout)
    assert [status[key] for key in ("ham", "spam", "ready")] == [0, 0, False]
    assert (status["algorithm"], status["model"]) == ("multinomial", "starter")
    assert "20 more ham and 20 more spam" in spamnb("status").stdout
    assert not (home / ".local").exists()


def test_status_shows_accounts_times_and_error_rates(spamnb):
    spamnb(
        "copy",
        ROOT / "tests/fixtures/format-1.db",
        json.loads(spamnb("status", "--json").stdout)["location"],
    )
    spamnb("train", "--ham", ROOT / "examples/ham.eml", "--account", "sales")
    status = json.loads(spamnb("status", "--json").stdout)
    assert (status["ham"], status["spam"], status["ready"]) == (27, 25, True)
    assert status["accounts"] == {"sales": {"ham": 1, "spam": 0}}
    assert status["first_taught"] < status["last_taught"]
    assert status["self_test"]["spam"] == 25
    assert re.search(r"Spam missed: .*% \(\d+ of 25; 95% interval", spamnb("status").stdout)


def test_init_writes_a_config_whose_every_line_can_be_switched_on(spamnb, home):
    assert spamnb("init").stdout.count("(created)") == 2
    config = home / ".config/spamnb/spamnb.toml"
    assert load_settings({}, config) == load_settings({"history_days": 30}, None)
    switched_on, count = re.subn(r"(?m)^#(?=\w)", "", config.read_text())
    config.write_text(switched_on)
    assert count == len(DECLARED.keys() - {"history_days"})
    assert load_settings({}, config).subject_tag == "[SPAM]"


def test_init_overwrites_nothing(spamnb, tmp_path):
    config = ("--config", tmp_path / "new/spamnb.toml")
    spamnb("init", *config, "--model", 'my "é".db', cwd=tmp_path)
    spamnb("train", *config, "--ham", ROOT / "examples/ham.eml")
    assert spamnb(*config, "init").stdout.count("(kept)") == 2
    status = json.loads(spamnb("status", "--json", *config).stdout)
    assert (status["location"], status["ham"]) == (str(tmp_path / 'my "é".db'), 1)
