"""The page of rules, and every change to a rule. A user's changes are always to their own."""

from contextlib import suppress
from typing import cast

from flask import Blueprint, abort, render_template, request, session, url_for
from werkzeug import Response

from spamnb.errors import InputError
from spamnb.history.cautions import rule_cautions
from spamnb.mail.addresses import person
from spamnb.policy.rulebook import Rulebook, RuleEntry
from spamnb.policy.rules import LONGEST_PATTERN, Action, is_glob, normal_pattern
from spamnb.web.context import Undo, done, site, visitor, with_cautions

PAGE_SIZE = 100
REMOVE = "remove"

_EFFECTS = {
    "allow": "Their mail will not be flagged, unless it seems to be forged in their name.",
    "block": "Their mail will be marked as spam.",
}

pages = Blueprint("rules", __name__)


@pages.get("/rules")
def rules() -> str:
    every, find = Rulebook(site().settings).entries(visitor().user), request.args.get("find", "")
    found = [rule for rule in every if find.strip().lower() in str(rule)]
    start = min(max(request.args.get("start", 0, int), 0), max(len(found) - 1, 0))
    start -= start % PAGE_SIZE
    return render_template(
        "rules.html",
        rules=found[start : start + PAGE_SIZE],
        found=len(found),
        has_any=bool(every),
        find=find,
        start=start,
        size=PAGE_SIZE,
    )


@pages.post("/rules")
def change() -> Response:
    book, action, pattern = (
        Rulebook(site().settings),
        request.form["action"],
        request.form["pattern"],
    )
    user = visitor().user or request.form.get("user", "").strip() or None
    if action == REMOVE:
        [rule] = book.remove([pattern], user)
        return done(f"The rule for {rule.pattern} is removed.", _undo(rule, rule.action))
    if action not in _EFFECTS:
        abort(400, "A rule either allows or blocks.")
    try:
        rule = book.checked(RuleEntry(cast(Action, action), pattern, user))
    except InputError:
        # The form comes back filled in, so that a typo can be mended.
        for field in "pattern", "user", "action":
            session[f"typed {field}"] = request.form.get(field, "")[:LONGEST_PATTERN]
        raise
    added = book.add([rule])
    whose = "you" if visitor().user else rule.user or "everyone"
    cautions = rule_cautions(added, site().settings)
    if added.unchanged:
        text = f"There already is a rule to {action} {rule.pattern} for {whose}."
        return with_cautions(text, cautions)
    text = f"There now is a rule to {action} {rule.pattern} for {whose}."
    if not cautions:
        text += f" {_EFFECTS[action]}"
    before = REMOVE if added.new else "block" if action == "allow" else "allow"
    return with_cautions(text, cautions, _undo(rule, before))


def pattern_for(author: str) -> str | None:
    """The rule for just this sender. A From such as *@gmail.com must not become a wider one."""
    address = person(author)
    with suppress(InputError):
        if "@" in address and not is_glob(address) and normal_pattern(address) == address:
            return address
    return None


def _undo(rule: RuleEntry, action: str) -> Undo:
    fields = {"action": action, "pattern": rule.pattern, "user": rule.user or ""}
    return Undo(url_for(".change"), fields)
