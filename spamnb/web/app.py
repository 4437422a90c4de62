"""Puts the pages together, and turns every failure into a page that names its cause."""

import logging
import secrets
import signal
import sys
from collections.abc import Callable
from contextlib import suppress

from flask import Flask, g, render_template, request, session
from flask.typing import ResponseReturnValue
from waitress import create_server
from werkzeug.exceptions import HTTPException, NotFound

from spamnb.errors import InputError, SpamnbError, TemporaryError, trace_of
from spamnb.history.report import make_report
from spamnb.policy.site_data import DIGESTS, USUAL_DIGEST
from spamnb.server.addresses import is_loopback, listening
from spamnb.settings import MIB, Settings
from spamnb.store.handle import Store
from spamnb.web import (
    check,
    choices,
    context,
    guard,
    held,
    messages,
    overview,
    people,
    release,
    rules,
)
from spamnb.web.access import Access
from spamnb.web.check import LARGEST_MESSAGE
from spamnb.web.context import Site, done, site
from spamnb.web.location import locate

LARGEST_FORM = 64 << 10

_TITLES = {403: "Not allowed", 404: "Not found", 413: "Too large"}
_FOR_A_USER = (
    "This page cannot reach its data. You can still move mail in and out of Junk in your mail "
    "program. Please tell your postmaster: `spamnb report` on the mail server says what to do."
)

THREADS = 8
MOST_HEADER_BYTES = 32 << 10


def make_app(settings: Settings, log: Callable[[str], None]) -> Flask:
    app, location = Flask(__package__), locate(settings)
    app.extensions["spamnb"] = Site(settings, location, Access(settings), log)
    # Flask's own session holds only the notice for the next page.
    app.config.update(
        SECRET_KEY=secrets.token_bytes(),
        SESSION_COOKIE_NAME=guard.cookie_name(location, "notice"),
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_COOKIE_SECURE=location.has_tls,
        MAX_CONTENT_LENGTH=LARGEST_FORM,
    )
    app.jinja_options = {"finalize": context.visible, "trim_blocks": True, "lstrip_blocks": True}
    app.jinja_env.filters.update(context.FILTERS)
    app.jinja_env.globals.update(
        settings=settings,
        take_notice=lambda: session.pop("notice", None),
        typed=lambda field: session.pop(f"typed {field}", ""),
        moves_of=context.moves_of,
        DIGESTS=DIGESTS,
        USUAL_DIGEST=USUAL_DIGEST,
        LARGEST_MESSAGE=LARGEST_MESSAGE,
    )
    for module in guard, overview, messages, rules, people, choices, held, check, release:
        app.register_blueprint(module.pages)
    app.register_error_handler(HTTPException, _refused)
    app.register_error_handler(Exception, _failed)
    return app


def _refused(error: HTTPException) -> ResponseReturnValue:
    status, text = error.code or 400, error.description
    if status == 413:
        text = f"A message may have {LARGEST_MESSAGE // MIB} MiB here, and a form far less."
    elif text == NotFound.description:
        text = "There is no such page."
    return _error_page(_TITLES.get(status, "That did not work"), text, status)


def _failed(error: Exception) -> ResponseReturnValue:
    is_signed_in = bool(g.get("visitor"))
    if isinstance(error, InputError) and is_signed_in:
        if request.method == "POST":
            return done(context.sentence(str(error)), kind="error")
        return _error_page("That did not work", context.sentence(str(error)), 400)
    cause = str(error) if isinstance(error, SpamnbError) else f"internal error: {trace_of(error)}"
    site().log(f"error: {cause}")
    if not isinstance(error, SpamnbError):
        text = "The postmaster can find the cause in the log."
    elif is_signed_in and g.visitor.is_postmaster:
        text = _next_steps(error)
    else:
        # The cause names files and servers, which are no business of a user's.
        text = _FOR_A_USER
    if isinstance(error, TemporaryError):
        return _error_page("Please try again in a minute", text, 503)
    return _error_page("Something went wrong", text, 500)


def _next_steps(error: SpamnbError) -> str:
    """As "Needs a look" has them. A store that is busy must not be waited for again."""
    if not isinstance(error, TemporaryError):
        with suppress(SpamnbError):
            if found := make_report(site().settings, 0, overview.MOST_ENTRIES).store_warnings:
                return " ".join(found)
    return f"{context.sentence(str(error))} If that lasts, run `spamnb doctor` on the mail server."


def _error_page(title: str, text: str | None, status: int) -> ResponseReturnValue:
    return render_template("error.html", title=title, text=text), status


def serve(settings: Settings, log: Callable[[str], None]) -> None:
    location, app = locate(settings), make_app(settings, log)
    # It would warn whenever a request waits for a thread.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with listening([location.bind], settings.socket_mode) as sockets:
        Store(settings.model_location).keys.note_page_address(str(location.bind))
        server = create_server(
            app,
            sockets=[each for _, each in sockets],
            threads=THREADS,
            ident="spamnb",
            max_request_header_size=MOST_HEADER_BYTES,
            # The page's own limits are lower, so that it can explain them.
            max_request_body_size=LARGEST_MESSAGE + 8 * MIB,
        )
        log(f"the review page is at {location.url}; `spamnb web link` prints a link to sign in")
        if not (is_loopback(location.bind) or location.has_tls):
            log("warning: other hosts reach the page without TLS, so its links can be overheard")
        server.run()
