import bz2
import gzip
import io
import lzma
import os
import random
import tarfile
import zipfile

import pytest

from rig.support import make_maildir
from spamnb.errors import InputError
from spamnb.mailboxes.messages import Unreadable
from spamnb.mailboxes.paths import Message, Skipped, read_paths
from tests.mailboxes.stored import SEPARATOR, emlx_of, mbox_of, messages, with_headers, write

ONE, TWO, THREE = MAIL = messages("ham", 3)


def read(*paths, max_size=1 << 20):
    return list(read_paths([str(path) for path in paths], max_size))


def data(*paths):
    return [item.data for item in read(*paths)]


def test_keeps_the_order_of_paths_and_sorts_within_a_folder(tmp_path):
    last = write(tmp_path / "почта/b.EML", TWO)
    first = write(tmp_path / "почта/a.eml", ONE)
    alone = write(tmp_path / "z", THREE)
    assert read(alone, first.parent) == [
        Message(str(alone), THREE),
        Message(str(first), ONE),
        Message(str(last), TWO),
    ]


def test_a_missing_path_fails_before_anything_is_read(tmp_path):
    with pytest.raises(InputError, match="absent: No such file"):
        read_paths([str(write(tmp_path / "one", ONE)), str(tmp_path / "absent")], 1000)


def test_standard_input_cannot_be_named_twice():
    with pytest.raises(InputError, match="only once"):
        read("-", "-")


def test_a_maildir_is_its_own_cur_and_new_less_the_deleted(tmp_path):
    make_maildir(tmp_path, [ONE])
    make_maildir(tmp_path / ".Junk", [THREE])
    write(tmp_path / "new/2.Test", TWO)
    for name in ("cur/3:2,ST", "cur/4;2,T", "cur/.nfs01", "tmp/5", "dovecot-uidlist"):
        write(tmp_path / name, THREE)
    assert data(tmp_path) == [ONE, TWO]
    assert data(tmp_path / "cur") == [ONE]


def test_a_maildir_file_is_one_message_whatever_it_holds(tmp_path):
    mbox = mbox_of(MAIL)
    make_maildir(tmp_path, [mbox])
    assert data(tmp_path) == data(*tmp_path.glob("cur/*")) == [mbox]


def test_a_subfolder_called_new_does_not_hide_a_folders_messages(tmp_path):
    write(tmp_path / "one.eml", ONE)
    write(tmp_path / "new/two.eml", TWO)
    assert data(tmp_path) == [ONE]


def test_side_files_are_passed_over(tmp_path):
    for name in ("dovecot.index.log", "dovecot-keywords", ".DS_Store", "Inbox.msf", "Thumbs.db"):
        write(tmp_path / name, b"\0\1")
    write(tmp_path / "dovecot-question.eml", ONE)
    assert data(tmp_path) == [ONE]


def test_a_folder_with_mail_only_in_subfolders_gets_a_hint(tmp_path):
    assert read(make_maildir(tmp_path)) == []
    write(tmp_path / "2025/one.eml", ONE)
    [skipped] = read(tmp_path)
    assert "subfolders are not read" in skipped.reason


def test_what_cannot_be_read_is_named_and_the_rest_is_read(tmp_path):
    (tmp_path / "a").symlink_to("absent")
    (tmp_path / "b").symlink_to("b")
    os.mkfifo(tmp_path / "c")
    write(tmp_path / "d", ONE)
    assert [type(item) for item in read(tmp_path)] == [Unreadable, Unreadable, Skipped, Message]


@pytest.mark.parametrize(
    "content", [b"12\nmonkeys\n", b"From the desk of a lawyer\n", b"Subject: a\n\n\0\1"]
)
def test_odd_text_is_one_message(tmp_path, content):
    assert data(write(tmp_path / "odd", content)) == [content]


def test_messages_of_an_mbox_are_numbered_and_a_lone_one_is_not(tmp_path):
    many, lone = write(tmp_path / "many", mbox_of(MAIL)), write(tmp_path / "lone", SEPARATOR + ONE)
    assert [item.source for item in read(many, lone)] == [
        *(f"{many}:{number}" for number in (1, 2, 3)),
        str(lone),
    ]


def test_an_mbox_may_start_with_a_bom(tmp_path):
    assert data(write(tmp_path / "mbox", b"\xef\xbb\xbf" + mbox_of(MAIL))) == MAIL


@pytest.mark.parametrize(
    "headers",
    [
        ["X-Mozilla-Status: 0009"],
        ["X-Mozilla-Status: 0001", "X-Mozilla-Status2: 00200000"],
        ["X-Status: AD"],
        ["Subject: DON'T DELETE THIS MESSAGE -- FOLDER INTERNAL DATA", "X-IMAP: 1 2"],
    ],
)
def test_deleted_messages_of_an_mbox_are_left_out(tmp_path, headers):
    kept = with_headers(TWO, "X-Mozilla-Status: 0001", "X-Mozilla-Status: 0008")
    assert data(write(tmp_path / "Inbox", mbox_of([with_headers(ONE, *headers), kept]))) == [kept]


def test_an_emlx_file_may_have_had_its_line_ends_changed(tmp_path):
    path = write(tmp_path / "1.emlx", emlx_of(ONE).replace(b"\r", b""))
    assert data(path) == [ONE.replace(b"\r", b"")]


def test_gzip_needs_no_suffix(tmp_path):
    long = ONE + random.Random(1).randbytes(200_000).hex().encode()
    make_maildir(tmp_path, [gzip.compress(long)])
    assert data(tmp_path, write(tmp_path / "mbox", gzip.compress(mbox_of(MAIL)))) == [long, *MAIL]


@pytest.mark.parametrize("pack", [bytes, gzip.compress, emlx_of])
@pytest.mark.parametrize("size", [1000, 1 << 16, 400_000])
def test_the_size_limit_is_exact(tmp_path, pack, size):
    path = write(tmp_path / "large", pack(ONE.ljust(size)))
    assert read(path, max_size=size) == [Message(str(path), ONE.ljust(size))]
    assert "larger than max_size" in read(path, max_size=size - 1)[0].reason


def zipped(content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("one.eml", content)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (bz2.compress(ONE), "bzip2"),
        (lzma.compress(ONE), "xz"),
        (lzma.compress(ONE, lzma.FORMAT_ALONE), "lzma"),
        (b"\x28\xb5\x2f\xfd" + ONE, "zstd"),
        (b"Dovecot-LZ4\r\x2a\x9b\xc5" + ONE, "lz4"),
        (zipped(ONE), "zip"),
        (gzip.compress(tarfile.TarInfo("one.eml").tobuf() + ONE), "tar"),
        (gzip.compress(ONE)[:-30], "damaged"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(500), "Outlook .msg"),
        (b"!BDN" + bytes(500), "Outlook .pst"),
        (b"5120      \n" + ONE, ".emlx file that was cut short"),
        (emlx_of(ONE).replace(b"\r", b"").replace(b"\n", b"\r"), "CR alone"),
        (b"", "empty"),
        (b"\xef\xbb\xbf\r\n", "empty"),
        (ONE.replace(b"\n", b""), "CR alone"),
        (ONE.decode().encode("utf-16"), "UTF-16"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "binary"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_formats_are_named(tmp_path, content, named):
    [skipped] = read(write(tmp_path / "file", content))
    assert named in skipped.reason


def test_real_mail_is_one_message_a_file(corpus):
    files = sorted(corpus("spamassassin").glob("test/*/cur/*"))
    assert data(*sorted(corpus("spamassassin").glob("test/*"))) == [f.read_bytes() for f in files]
