"""The postmaster's pages on users: what is stored, their access to this page, and erasure."""

import time
from collections import Counter
from itertools import islice

from flask import Blueprint, redirect, render_template, request, url_for
from werkzeug import Response

from spamnb.errors import InputError
from spamnb.history.cautions import stranger_cautions
from spamnb.history.search import Query
from spamnb.learning.status import report_on
from spamnb.mail.addresses import person
from spamnb.policy.rulebook import entries_in
from spamnb.policy.site_data import THRESHOLDS
from spamnb.store.clock import DAY
from spamnb.users import WHAT_STAYS, erase_user, plan_erasure, show_user
from spamnb.web.access import POSTMASTER, name_of
from spamnb.web.context import done, own_history, postmaster_only, site, store, with_cautions

ENTRIES_SEARCHED = 5000
MOST_LISTED = 500
LINK_DAYS = 7

pages = Blueprint("people", __name__)
pages.before_request(postmaster_only)


@pages.get("/users")
def users() -> str:
    settings = site().settings
    sections = store().site_data.dump()
    lessons = {name: counts.total() for name, counts in report_on(settings).accounts.items()}
    rules = Counter(rule.user for rule in entries_in(sections) if rule.user)
    tuned = {
        section.removeprefix(THRESHOLDS) for section in sections if section.startswith(THRESHOLDS)
    }
    invited = store().keys.names()
    entries = islice(own_history().search(Query()), ENTRIES_SEARCHED)
    mail = Counter(each.person for entry in entries if not entry.user for each in entry.recipients)
    known = {*lessons, *rules, *tuned, *invited}
    # Spammers write to addresses that never were, so mere recipients come last.
    every = known.union(filter(_is_address, mail)) - {POSTMASTER}
    names = sorted(every, key=lambda name: (name not in known, -mail[name], name))
    return render_template(
        "users.html",
        names=sorted(names[:MOST_LISTED]),
        more=len(names[MOST_LISTED:]),
        lessons=lessons,
        rules=rules,
        tuned=tuned,
        invited=invited,
    )


@pages.get("/user")
def user() -> str:
    return _user_page(request.args.get("address", ""))


@pages.post("/user/link")
def link() -> str:
    """The link is in the answer itself, so that it is in no cookie and no address."""
    name, until = name_of(request.form["address"], site().settings), time.time() + LINK_DAYS * DAY
    location = site().location
    made = location.link(site().access.link_token(name, until))
    return _user_page(name, link=made, until=until, is_local=location.is_local)


@pages.post("/user/revoke")
def revoke() -> Response:
    name = name_of(request.form["address"], site().settings)
    store().keys.revoke([name])
    return done(f"The links and sessions of {name} no longer work.")


@pages.get("/user/erase")
def before_erasing() -> str:
    plan = plan_erasure(request.args.get("address", ""), site().settings)
    return render_template("erase.html", plan=plan, what_stays=WHAT_STAYS)


@pages.post("/user/erase")
def erase() -> Response:
    settings, address = site().settings, request.form["address"]
    if person(request.form["again"].strip(), settings.domain) != address:
        raise InputError("nothing was erased, because the address that you typed is another one")
    erased = erase_user(address, settings)
    cautions = [each for each in (erased.caution, erased.remains) if each]
    with_cautions(f"Erased {address}. {erased.what}", cautions)
    return redirect(url_for(".users"), 303)


def _is_address(name: str) -> bool:
    try:
        return name_of(name, site().settings) == name
    except InputError:
        return False


def _user_page(address: str, **more: object) -> str:
    found = show_user(address, site().settings)
    invited = store().keys.find(found.address) is not None
    cautions = [] if found.lessons else stranger_cautions(found.address, site().settings)
    here = url_for(".user", address=found.address)
    return render_template(
        "user.html", user=found, invited=invited, here=here, cautions=cautions, **more
    )
