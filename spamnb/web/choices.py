"""A person's thresholds, digest and filing. Users set their own, and the postmaster anybody's."""

from typing import cast

from flask import Blueprint, abort, render_template, request, url_for
from werkzeug import Response

from spamnb.errors import InputError
from spamnb.history.cautions import threshold_cautions
from spamnb.policy.site_data import DIGESTS, USUAL_DIGEST, Choices, OwnThresholds
from spamnb.settings import SCORE
from spamnb.users import choices_in_words, set_choices, set_thresholds, show_user
from spamnb.web.context import Undo, done, site, visitor, with_cautions

pages = Blueprint("choices", __name__)


@pages.get("/settings")
def settings() -> str:
    if not (user := visitor().user):
        abort(404, "The postmaster has no settings here. Those of each person are under Users.")
    return render_template("settings.html", user=show_user(user, site().settings))


@pages.post("/user/thresholds")
def thresholds() -> Response:
    settings, address = site().settings, _address()
    before = show_user(address, settings).own_thresholds
    wanted = OwnThresholds(*map(_score, OwnThresholds._fields))
    now = set_thresholds(address, wanted, settings, reset=True)
    fields = {name: "" if was is None else str(was) for name, was in before._asdict().items()}
    return with_cautions(
        f"Mail to {address} is spam from {now.spam_score:g}, and unsure from {now.unsure_score:g}.",
        threshold_cautions(address, now, settings),
        Undo(url_for(".thresholds"), fields | {"address": address}),
    )


@pages.post("/user/choices")
def choices() -> Response:
    settings, address = site().settings, _address()
    digest, filing = request.form["digest"], request.form["filing"]
    if digest not in DIGESTS or filing not in ("junk", "inbox"):
        abort(400, "That is none of the choices.")
    tag_only, was = show_user(address, settings).choices
    before = {"filing": "inbox" if tag_only else "junk", "digest": was or USUAL_DIGEST}
    # What they leave as it was stays unchosen, so that `setup` may still choose for them.
    wanted = Choices(
        None if filing == before["filing"] else filing == "inbox",
        None if digest == before["digest"] else digest,
    )
    set_choices(address, wanted, settings)
    text = " ".join(choices_in_words(address, Choices(filing == "inbox", digest)))
    return done(text, Undo(url_for(".choices"), before | {"address": address}))


def _address() -> str:
    address = request.form["address"]
    if visitor().user not in (None, address):
        abort(403, "You can change only your own settings.")
    return address


def _score(name: str) -> float | None:
    text = request.form.get(name, "").strip()
    try:
        return cast(float, SCORE.parse(text)) if text else None
    except ValueError as error:
        raise InputError(f"{text[:40]!r} is not a score: {error}") from None
