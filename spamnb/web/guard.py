"""What every request must pass, and what every answer carries. It also signs people in and out."""

import hmac

from flask import Blueprint, abort, g, redirect, render_template, request, session
from flask.typing import ResponseReturnValue
from werkzeug import Response

from spamnb.web.access import SESSION_SECONDS
from spamnb.web.check import LARGEST_MESSAGE
from spamnb.web.context import site, store, visitor
from spamnb.web.location import SIGN_IN_PATH, Location

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    # With no-referrer, a browser would hide the Origin of our own forms.
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}
# A digest's link is its own secret, and no cookie counts there, so it needs no CSRF token.
OPEN_TO_ALL = ("static", "guard.sign_in", "release.ask", "release.release")

pages = Blueprint("guard", __name__)


def cookie_name(location: Location, purpose: str) -> str:
    """Browsers share cookies among ports, and let other subdomains set those with no prefix."""
    return f"__Host-{purpose}" if location.has_tls else f"spamnb-{purpose}-{location.bind.port}"


@pages.before_app_request
def admit() -> ResponseReturnValue | None:
    location, host = site().location, request.headers.get("Host", "")
    if not location.answers_to(host):
        text = "This page does not answer to that host name. Behind a proxy, set web_url.\n"
        return Response(text, 400, mimetype="text/plain")
    if request.endpoint in OPEN_TO_ALL:
        return None
    g.visitor = site().access.visitor(request.cookies.get(cookie_name(location, "session"), ""))
    if not g.visitor:
        return render_template("sign_in.html"), 403
    if request.method not in ("GET", "HEAD"):
        if request.endpoint == "check.check":
            request.max_content_length = request.max_form_memory_size = LARGEST_MESSAGE
        origin, token = request.headers.get("Origin"), request.form.get("csrf", "")
        is_foreign = origin is not None and not location.is_own_origin(origin, host)
        if is_foreign or not hmac.compare_digest(token.encode(), visitor().nonce.encode()):
            abort(403, "That form is out of date or came from another site, so nothing changed.")
    return None


@pages.after_app_request
def protect(response: Response) -> Response:
    response.headers.update(HEADERS)
    if request.endpoint != "static":
        response.headers["Cache-Control"] = "no-store"
    return response


@pages.get(SIGN_IN_PATH)
def sign_in() -> ResponseReturnValue:
    """A link works more than once, since mail scanners open it before its reader does."""
    if "token" not in request.args:
        return render_template("sign_in.html", why=request.args.get("why")), 403
    # Either way the browser moves on, so that the token leaves its address bar.
    if token := site().access.sign_in(request.args["token"].strip()):
        return _with_session(redirect("/", 303), token)
    return redirect(f"{SIGN_IN_PATH}?why=link", 303)


@pages.post("/sign-out")
def sign_out() -> Response:
    if "everywhere" in request.form:
        store().keys.revoke([visitor().name])
    else:
        site().access.sign_out(visitor())
    return _with_session(redirect(f"{SIGN_IN_PATH}?why=left", 303), "")


def _with_session(response: Response, token: str) -> Response:
    session.clear()
    location = site().location
    # Strict would withhold the cookie from someone who follows their link out of webmail.
    response.set_cookie(
        cookie_name(location, "session"),
        token,
        SESSION_SECONDS if token else 0,
        secure=location.has_tls,
        httponly=True,
        samesite="Lax",
    )
    return response
