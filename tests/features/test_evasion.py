"""A trick that leaves the reader's view alone leaves the tokens alone, and so the score."""

import base64

import pytest

from tests.features.samples import html, multipart, part, plain, tokens

PITCH = "Cheap pills: claim your cash, winner!"
FILLER = "minutes of the budget meeting <a href=//example.edu style=color:inherit>agenda</a>"
HIDING_STYLES = [
    "display:none",
    "DISPLAY : None !important",
    "display:/**/none",
    "display&#58;none",
    "visibility:hidden",
    "opacity:0",
    "font-size:0",
    "font-size:1px;line-height:1px",
    "font-size:.05em",
    "color:#fff",
    "color:rgb(254, 254, 254)",
    "color:transparent",
    "color:#123456;background:#123456",
    "max-height:0;overflow:hidden",
    "position:absolute;left:-9999px",
    "text-indent:-9999px",
]


@pytest.mark.parametrize(
    "text",
    [
        "\u200b".join(PITCH),
        PITCH.replace("ll", "l\u00ad\u2060l").replace("as", "a\ufeff\u034fs"),
        PITCH.translate(str.maketrans("Caeopciy", "Саеорсіу")),
        PITCH.translate(str.maketrans("oi", "οι")),
        PITCH.translate(str.maketrans("aeiC", "áëïÇ")),
        PITCH.replace("i", "i\u0336"),
        PITCH.translate({code: code + 0xFEE0 for code in range(33, 127)}),
        PITCH.translate({code: code - 97 + 0x1D41A for code in range(97, 123)}),
        PITCH.upper().replace(" ", "\u00a0"),
    ],
)
def test_spelling_tricks(text):
    assert tokens(plain(text)) == tokens(plain(PITCH))


def test_latin_letters_in_russian_words():
    honest = "Скидка на все товары только сегодня"
    assert tokens(plain(honest.translate(str.maketrans("аеосС", "aeocC")))) == tokens(plain(honest))


@pytest.mark.parametrize(
    "markup",
    [
        "".join(f"&#{ord(char)};" for char in PITCH),
        PITCH.replace("a", "&#x61;").replace("e", "&#" + "0" * 5000 + "101;"),
        PITCH.replace("ll", "l&zwnj;&shy;l"),
        PITCH.replace("ll", "l<b></b><x y='>'>l").replace("as", "a<!-- no -->s"),
        PITCH.replace("ll", "l<div hidden>x</div>l"),
        *(f'<p>{PITCH}</p><div style="{style}">{FILLER}</div>' for style in HIDING_STYLES),
        f"<style>.a, #b {{ display: none }}</style><p class='x a'>x<p id=b>{FILLER}<p>{PITCH}",
        f"<title>{FILLER}</title><script>{FILLER}</script><!-- {FILLER} -->{PITCH}",
        f"<template>{FILLER}</template><font color=white>budget meeting</font>{PITCH}",
        f"<body bgcolor=black><font color=#000000>budget</font><font color=white>{PITCH}",
        f"{PITCH}<a href='https://example.edu/'> </a><img src=//example.edu/a width=1 height=1>",
    ],
)
def test_markup_tricks(markup):
    assert tokens(html(markup)) == tokens(plain(PITCH))


@pytest.mark.parametrize(
    "markup",
    [
        f"<div style='font-size:0'><div style='font-size:14px'>{PITCH}</div></div>",
        f"<div style='visibility:hidden'><b style='visibility:visible'>{PITCH}</b></div>",
        f"<td bgcolor=navy><font color=white>{PITCH}",
        f"<td style='background:url(a.png)'><font color=white>{PITCH}",
        f"<style>td {{ background: black }}</style><table><tr><td><font color=white>{PITCH}",
        f"<style>.a {{ display: none }}</style><p class=a style='display:block'>{PITCH}",
        f"<style>@media (max-width: 1px) {{ .a {{ display: none }} }}</style><p class=a>{PITCH}",
        f"<style><!--</style>{PITCH}",
        f"<p hidden>x<p>{PITCH}",
        f"<table><tr><td hidden>x<td>{PITCH}",
        f"<ul><li hidden>x<li>{PITCH}",
        f"<div><span hidden>x</div>{PITCH}",
        f"<img style='display:none'>{PITCH}",
        "<i>" * 40_000 + PITCH,
        " " * 300_000 + PITCH,
    ],
    ids=lambda markup: markup[:40],
)
def test_visible_text_is_not_taken_for_hidden(markup):
    assert tokens(html(markup)) == tokens(plain(PITCH))


@pytest.mark.parametrize(
    "message",
    [
        multipart("alternative", plain(FILLER), html(PITCH)),
        multipart("alternative", html(PITCH), plain(FILLER)),
        multipart("alternative", plain(FILLER), multipart("related", html(PITCH))),
        multipart("mixed", part("message/rfc822", plain(PITCH))),
        multipart("mixed", plain(PITCH)).replace(b"\r\n\r\n--", b"\r\n\r\nbudget\r\n--", 1),
        part("multipart/mixed; boundary=missing", PITCH),
        part(
            "text/plain",
            b"*" + base64.b64encode(PITCH.encode()),
            "Content-Transfer-Encoding: BASE64",
        ),
        part(
            "text/plain",
            PITCH.replace("ll", "l=\r\n=6C"),
            "Content-Transfer-Encoding: quoted-printable",
        ),
    ],
)
def test_mime_tricks(message):
    assert tokens(message) == tokens(plain(PITCH))
