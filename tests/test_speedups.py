"""Each compiled form gives what its Python form gives."""

import pickle
import subprocess
import sys
from array import array
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rig.support import ROOT
from spamnb import open_model
from spamnb._speedups import PYTHON_FORMS, compiled
from spamnb.bayes.weights import Weights
from spamnb.reading import headers
from spamnb.reading.hashing import MANY_MESSAGES, hashes_on_numpy
from spamnb.reading.html import page, tags
from spamnb.reading.words import word_lines

pytestmark = pytest.mark.skipif(not compiled, reason="spamnb was installed without a C compiler")

WITHOUT_SPEEDUPS = """
import sys
sys.modules["spamnb._speedups._loops"] = None
from spamnb.cli.main import main
main()
"""


def made_of(pieces, most=40):
    """`pieces` has a bar between each two."""
    return st.lists(st.sampled_from(pieces.split("|")), max_size=most).map("".join)


COUNTS = st.integers(1, 12)
TEXT = made_of("a|by|Z|é|中|😀|\0| |  |\t|\n|\r|\v|\f|\x1c|\xa0")
BYTES = st.one_of(TEXT.map(str.encode), st.binary())
HEADER = made_of("To|X-a|" + "X" * 31 + "|:| |\t|\n|\r\n|\r|é|b|\0|\nCc: c|\n d").map(str.encode)
NAME = st.sampled_from(b"from received dkim-signature list-help x-mailer date".split())
VALUE = made_of("a|By|Z9|$|_|.| |\n\t|é|中|=?|=?utf-8?q?=C3=A9?=|?|;| d=|\x1c|a b c d ", 80)
ROUTE = st.builds(
    "".join,
    st.tuples(
        made_of(" |\t|é", 2),
        st.sampled_from(["from", "FROM", "by"]),
        st.sampled_from([" a", "\n\ta;b", "", " ", " é"]),
        st.sampled_from([" (", " (a-_.9 ", " (helo ", " (EHLO ", " (helo", " ( ", " (a@b ", "  ("]),
        st.sampled_from(["[", "[IPv6:", "[ipv6", ""]),
        made_of("10.0.0.1|192.0.2.1|F|:|1|g|é", 7),
        st.sampled_from(["]", "%", ")", ""]),
        made_of(")| by b| id 1|;|\0|é|\n", 6),
    ),
).map(str.encode)
TAG = made_of("a|TD|svg|/|>|=| |\n|\xa0|\x1c|\"|'|class|STYLE|href|İ|\0|" + "x" * 39)
LINK = st.builds(
    str.__add__,
    st.sampled_from(["a", "IMG", "form", "td", "/a"]),
    made_of(" href| SRC| action| width| height| hidden|=1|='0'|= u|=\"u v\"|/", 10),
)
MARKUP = made_of(
    "<|</|>|/|<!|<?|-|--|<!--|-->|--!>|style|SCRIPT|title|ſtyle|tıtle|a|=|\"|'| |\n|\v|\x1c|é|\0"
)
CSS = made_of("color|top|font-size|x|-|:|;|!|important| |\n|\xa0|red|é|\0")
PAGE = made_of(
    "<a href=//a.test>|<a>|</a>|<img src=//b.test>|<base href=//c.test>|<form action=//d.test>"
    "|<p>|</p>|<br>|<table>|</table>|<td>|<ul>|</ul>|<li>|</li>|<b>|</b>|<div hidden>|</div>"
    "|<font color=white>|</font>|<i style=font-size:0>|</i>|<u style=visibility:hidden>|</u>"
    "|<p class=x>|<style>.x{display:none}</style>|<style>*{color:#fff}b{color:red}</style>"
    "|word| |http://e.test",
    most=60,
)
ARGUMENTS = {
    "hashes": st.tuples(st.one_of(BYTES, made_of("a\n|b\n|c", 300).map(str.encode))),
    "without": st.tuples(BYTES, BYTES),
    "_end_pieces": st.tuples(BYTES, COUNTS, COUNTS),
    "_route_and_client": st.tuples(ROUTE),
    "_field_tokens": st.tuples(
        st.lists(st.tuples(NAME, VALUE.map(str.encode) | ROUTE), max_size=5),
        st.just(headers._readers("X-Spam")),
        st.integers(1, 150),
        st.just(partial(headers._plain, b"latin1")),
        st.just(word_lines),
    ),
    "_pairs": st.tuples(BYTES),
    "_read_fields": st.tuples(HEADER, st.integers(0, 5), st.integers(0, 150)),
    "split_markup": st.tuples(MARKUP, COUNTS),
    "_meanings": st.tuples(
        st.lists(TAG | LINK, max_size=3),
        st.just(tags._KINDS),
        st.just(tags._LOOK_ATTRIBUTES),
        st.just(tags._URL_ATTRIBUTES),
    ),
    "_written": st.tuples(CSS, st.just(frozenset(["color", "top", "font-size"]))),
}


def test_every_compiled_form_is_compared_here():
    assert PYTHON_FORMS.keys() == {*ARGUMENTS, "_walk", "indexed"}


@pytest.mark.parametrize("name", ARGUMENTS)
@settings(max_examples=600)
@given(st.data())
def test_a_compiled_form_gives_the_same(name, data):
    arguments = data.draw(ARGUMENTS[name])
    assert getattr(compiled, name)(*arguments) == PYTHON_FORMS[name](*arguments)


@settings(max_examples=600)
@given(PAGE)
def test_a_page_reads_the_same(html):
    expected = page.read_page(html)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(page, "_walk", PYTHON_FORMS["_walk"])
        assert page.read_page(html) == expected


def test_hashes_come_in_order_when_many_share_their_leading_half():
    tokens = b"\n".join(b"%x" % number for number in range(1_000_000))
    assert compiled.hashes(tokens) == hashes_on_numpy(tokens)


HASHES = st.integers(0, 2**32 - 1) | st.integers(0, 20)


@given(st.dictionaries(HASHES, st.integers(-(2**31), 2**31 - 1)), st.lists(st.sets(HASHES)))
def test_either_index_scores_as_the_weights_do(ratios, messages):
    tokens = sorted(ratios)
    weights = Weights(tokens=array("I", tokens), ratios=array("i", map(ratios.get, tokens)))
    hashed = [array("I", sorted(each)) for each in (*messages, tokens)]
    for indexed in (compiled.indexed, PYTHON_FORMS["indexed"]):
        assert indexed(weights).raw_scores(hashed) == weights.raw_scores(hashed)


def test_a_message_may_be_of_a_subclass_of_bytes(tmp_path):
    class Message(bytes):
        pass

    model = open_model(tmp_path / "model.db", create=True)
    spam = (ROOT / "examples/spam.eml").read_bytes()
    assert model.score(Message(spam)) == model.score(spam)
    model.learn(Message(spam), "spam")
    model.forget(Message(spam))


def test_a_filter_that_has_scored_much_can_go_to_another_process(tmp_path):
    model = open_model(tmp_path / "model.db", create=True)
    spam = (ROOT / "examples/spam.eml").read_bytes()
    results = [model.score(spam) for _ in range(MANY_MESSAGES)]
    assert pickle.loads(pickle.dumps(model)).score(spam) == results[-1]


def test_real_mail_is_learned_and_scored_the_same_without_speedups(corpus, spamnb, tmp_path):
    def plain(*arguments):
        command = [sys.executable, "-c", WITHOUT_SPEEDUPS, *map(str, arguments)]
        return subprocess.run(command, check=True, capture_output=True, text=True)

    old, present = corpus("spamassassin") / "test", corpus("present")
    outputs = []
    for run, model in ((spamnb, tmp_path / "compiled.db"), (plain, tmp_path / "plain.db")):
        run("train", "--model", model, "--ham", old / "ham", "--spam", old / "spam")
        outputs.append(run("score", "--json", "--model", model, *present.glob("*/*am")).stdout)
    assert outputs[0].splitlines() == outputs[1].splitlines() != []
