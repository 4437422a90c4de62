"""Mail on a disk that cannot be read just now keeps its lessons."""

import os
import subprocess

import pytest

from rig.support import SPAMNB, make_maildir, need_program
from tests.mailboxes.stored import mbox_of, write
from tests.training.site import HAM, OTHER_HAM, SPAM


@pytest.fixture
def train(site, home):
    """As someone whom a file's mode keeps out."""
    command = [SPAMNB, "train", f"--model={site.settings.model}"]
    if os.geteuid() == 0:
        command[:0] = [need_program("setpriv"), "--bounding-set=-dac_override,-dac_read_search"]
    return lambda *more: subprocess.run([*command, *more], capture_output=True, text=True)


@pytest.mark.parametrize("locked", [".Archive/cur/2:2,S", ".Archive/cur", ".Junk/cur/3:2,S"])
def test_a_rebuild_keeps_the_lesson_of_an_unreadable_file(site, train, locked):
    site.put("cur/1:2,S", HAM)
    site.put(".Archive/cur/2:2,S", OTHER_HAM)
    site.put(".Junk/cur/3:2,S", SPAM)
    site.train()
    (site.maildir / locked).chmod(0)
    done = train("--rebuild", "--mailbox", site.maildir)
    (site.maildir / locked).chmod(0o700)
    assert "Kept 1 lesson on mail that could not be read" in done.stdout
    assert site.states() == ["ham counts", "ham counts", "spam counts"]


def test_a_rebuild_keeps_the_lesson_of_a_file_that_is_renamed_meanwhile(site):
    site.put("cur/1:2,S", HAM)
    site.put("cur/2:2,S", OTHER_HAM)
    site.train()
    site.read = lambda *_: site.move("cur/2:2,S", "cur/2:2,FS")
    site.train(mailboxes=[str(site.maildir)], rebuild=True)
    assert (site.learned.kept, site.states()) == (1, ["ham counts", "ham counts"])


def test_mail_that_has_moved_and_is_unreadable_is_not_taken_for_deleted(site, train):
    site.put("cur/1:2,S", HAM)
    site.train()
    site.move("cur/1:2,S", ".Archive/cur/2:2,S")
    (site.maildir / ".Archive/cur/2:2,S").chmod(0)
    assert "Permission denied" in train("--mailbox", site.maildir).stderr
    assert site.states() == ["ham counts"]


@pytest.mark.parametrize("locked", ["bob", "bob/.Junk", "carol.mbox", "lost+found"])
def test_a_rebuild_stops_at_a_taught_folder_that_it_cannot_open(site, train, tmp_path, locked):
    mail = tmp_path / "mail"
    make_maildir(mail / "ada", [HAM])
    make_maildir(make_maildir(mail / "bob") / ".Junk", [SPAM])
    write(mail / "carol.mbox", mbox_of([OTHER_HAM]))
    (mail / "lost+found").mkdir()
    site.train(mailboxes=[str(mail)])
    (mail / locked).chmod(0)
    done = train("--rebuild", "--mailbox", mail)
    (mail / locked).chmod(0o700)
    stopped = f"would drop the lessons of {mail / locked}, which cannot be read" in done.stderr
    assert (done.returncode, stopped) == ((0, False) if locked == "lost+found" else (2, True))
    assert len(site.lessons()) == 3


@pytest.mark.parametrize("locked", ["cur", "cur/2:2,S"])
def test_a_rebuild_stops_at_named_mail_that_it_cannot_read(site, train, locked):
    site.put("new/1", HAM)
    site.put("cur/2:2,S", OTHER_HAM)
    train("--ham", site.maildir)
    (site.maildir / locked).chmod(0)
    done = train("--rebuild", "--ham", site.maildir)
    assert done.returncode == 2
    assert f"would drop what {site.maildir / locked} has taught" in done.stderr
    assert site.states() == ["ham counts", "ham counts"]
    os.remove(site.settings.model)
    assert train("--rebuild", "--ham", site.maildir).returncode == 0
