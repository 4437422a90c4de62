"""Opens a verified connection to an IMAP server, and signs in.

Raises InputError for what another try would not cure, and else what IMAPClient and sockets raise.

No password or token appears in an error.
"""

import os
import re
import ssl
import subprocess
from contextlib import ExitStack, suppress
from getpass import getpass
from ipaddress import ip_address

from imapclient import IMAPClient, SocketTimeout
from imapclient.exceptions import IMAPClientAbortError, IMAPClientError, LoginError, ProtocolError

from spamnb.errors import InputError, SpamnbError, TemporaryError
from spamnb.mailboxes.imap.address import ImapAddress
from spamnb.regex import regex
from spamnb.settings import Settings

PASSWORD_VARIABLE = "SPAMNB_IMAP_PASSWORD"
COMMAND_SECONDS = 120

TIMEOUT = SocketTimeout(connect=30, read=120)
# The whole account has to wait: RFC 5530 3, then Gmail's words and Microsoft 365's.
BUSY = regex(
    r"\[LIMIT\]|too many simultaneous|bandwidth limits|throttled|maximum concurrent"
    r"|authenticated but not connected",
    re.IGNORECASE,
)
# These blame no password. After the sign-in they may be about one message or folder, for ever.
_OUT_OF_ORDER = regex(
    r"\[(?:UNAVAILABLE|INUSE|SERVERBUG|TEMPFAIL)\]|server unavailable", re.IGNORECASE
)
_NO_SUCH_MECHANISM = regex(
    r"command error: BAD|\[CANNOT\]|(?:not |un)(?:support|implemented)|mechanism", re.IGNORECASE
)
# What imaplib and IMAPClient raise on a reply that lacks something, or that they cannot parse.
MALFORMED = (ProtocolError, ValueError, TypeError, LookupError, AttributeError, AssertionError)


class Secrets:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._passwords: dict[tuple[str, str], str] = {}

    def token(self, address: ImapAddress) -> str | None:
        """A fresh one each time, since tokens expire. None if passwords are used."""
        command = self._settings.imap_token_command
        # Such a command asks the provider, who may be away.
        return command and _output(command, "imap_token_command", address, TemporaryError)

    def password(self, address: ImapAddress) -> str:
        """It is asked for once: a master user's serves all accounts on a host."""
        login = address._replace(user=self._settings.imap_master_user or address.user)
        key = login.user, login.host
        if key not in self._passwords:
            self._passwords[key] = self._find_password(login)
        return self._passwords[key]

    def _find_password(self, login: ImapAddress) -> str:
        if password := os.environ.get(PASSWORD_VARIABLE, "").rstrip("\r\n"):
            return password
        if command := self._settings.imap_password_command:
            return _output(command, "imap_password_command", login, InputError)
        try:
            if os.isatty(0) and (
                password := getpass(f"Password for {login.user} at {login.host}: ")
            ):
                return password
        except EOFError:
            pass
        raise InputError(
            f"no password for {login}: set {PASSWORD_VARIABLE} or imap_password_command"
        )


def _output(command: str, setting: str, login: ImapAddress, failure: type[SpamnbError]) -> str:
    """The first line that a shell command prints."""
    # The command may hold the secret itself, so it stays out of the shell's arguments.
    variables = {"SPAMNB_COMMAND": command, "IMAP_USER": login.user, "IMAP_HOST": login.host}
    try:
        done = subprocess.run(
            ["/bin/sh", "-c", 'eval "$SPAMNB_COMMAND"'],
            env=os.environ | variables,
            stdin=None if os.isatty(0) else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            timeout=COMMAND_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise TemporaryError(f"{setting} did not end within {COMMAND_SECONDS} s") from None
    if code := done.returncode:
        # The shell gives 126 and 127 for a program that it cannot start.
        raise (InputError if code in (126, 127) else failure)(f"{setting} exited with {code}")
    if secret := done.stdout.decode("utf-8-sig", "replace").partition("\n")[0].removesuffix("\r"):
        return secret
    raise failure(f"{setting} printed nothing")


def connect(address: ImapAddress, settings: Settings, secrets: Secrets) -> IMAPClient:
    context = _tls_context(settings)
    # A prompt may take longer than a server waits.
    token = secrets.token(address)
    secret = token or secrets.password(address)
    with ExitStack() as on_failure:
        try:
            client = IMAPClient(
                address.host,
                address.port,
                ssl=address.tls_at_once,
                ssl_context=context,
                timeout=TIMEOUT,
            )
            on_failure.callback(hang_up, client)
            if not address.tls_at_once:
                _start_tls(client, address, context)
        except ssl.SSLCertVerificationError as error:
            raise InputError(
                f"the certificate of {address.host} is not trusted: {error.verify_message}; "
                "for a private CA, set imap_ca"
            ) from None
        except ssl.SSLError as error:
            if error.reason not in ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE"):
                raise
            raise InputError(f"{address} does not start with TLS; try imap://") from None
        except UnicodeDecodeError:
            raise IMAPClientAbortError("its greeting is malformed") from None
        except UnicodeError:
            raise InputError(f"{address.host} is not a host name") from None
        _sign_in(client, address, settings.imap_master_user, secret, bool(token))
        _introduce(client)
        on_failure.pop_all()
    # Folder names stay as the server spells them, even where that is not valid UTF-7.
    client.folder_encode = client.normalise_times = False
    return client


def hang_up(client: IMAPClient) -> None:
    with suppress(OSError):
        client.shutdown()


def _tls_context(settings: Settings) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=settings.imap_ca)
    except ssl.SSLError:
        raise InputError(f"imap_ca: no PEM certificate in {settings.imap_ca}") from None
    except OSError as error:
        raise InputError(f"imap_ca: cannot read {settings.imap_ca}: {error.strerror}") from None


def _start_tls(client: IMAPClient, address: ImapAddress, context: ssl.SSLContext) -> None:
    if client.has_capability("STARTTLS"):
        client.starttls(context)
    elif not ip_address(client.socket().getpeername()[0]).is_loopback:
        raise InputError(f"{address} offers no STARTTLS, so no password is sent; try imaps://")


def _sign_in(
    client: IMAPClient, address: ImapAddress, master: str | None, secret: str, is_token: bool
) -> None:
    try:
        if is_token and client.has_capability("AUTH=XOAUTH2"):
            client.oauth2_login(address.user, secret)
        elif is_token:
            client.oauthbearer_login(address.user, secret)
        elif master:
            # RFC 4616 2: one name signs in, to act as another.
            client.plain_login(master, secret, address.user)
        elif not _plain_login(client, address.user, secret):
            client.login(address.user, secret)
    except UnicodeError:
        raise InputError(f"{address} cannot be sent that name or password: use ASCII") from None
    except LoginError as error:
        said = str(error).replace(secret, "***").removeprefix("b'").removesuffix("'")
        if _is_temporary(error):
            raise IMAPClientAbortError(said) from None
        what = "token" if is_token else "password"
        raise InputError(f"{address} refused the {what}: {said}") from None


def _plain_login(client: IMAPClient, user: str, password: str) -> bool:
    """False if the server lacks PLAIN, whatever it announces. A wrong password is sent once."""
    if not client.has_capability("AUTH=PLAIN"):
        return False
    try:
        client.plain_login(user, password)
    except LoginError as error:
        lacks_it = _NO_SUCH_MECHANISM.search(str(error)) and not _is_temporary(error)
        if not lacks_it or client.has_capability("LOGINDISABLED"):
            raise
        return False
    return True


def _is_temporary(error: LoginError) -> bool:
    lost = isinstance(error.__context__, IMAPClientAbortError)
    return bool(lost or BUSY.search(str(error)) or _OUT_OF_ORDER.search(str(error)))


def _introduce(client: IMAPClient) -> None:
    """RFC 2971. NetEase opens no folder without it, and no server's answer matters."""
    if client.has_capability("ID"):
        try:
            client.id_({"name": "spamnb"})
        except IMAPClientAbortError:
            raise
        except (IMAPClientError, *MALFORMED):
            pass
