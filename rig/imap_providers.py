"""A scripted IMAP server for one account, with the quirks that users report of each provider."""

import base64
import re
import socketserver
import threading
from dataclasses import dataclass, field

from imapclient.imap_utf7 import encode

PASSWORD = "app-password"
OK = b"OK done"


@dataclass
class Folder:
    use: str = ""
    mail: dict = field(default_factory=dict)
    """Each message with whether it was read, by UID."""
    next_uid: int = 1


class Provider(socketserver.ThreadingTCPServer):
    """Keeps to RFC 3501.

    The UIDs in `damaged`, by folder, meet `unreadable`. `script` maps a pattern for a command, as
    in "INBOX: UID SEARCH 1:* UNSEEN", to the lines of its reply. The last line gets the tag.
    """

    daemon_threads = True
    capabilities = "AUTH=PLAIN ID MOVE UIDPLUS"
    junk = "Junk"
    omits = ()
    """Of the answers to SELECT and STATUS."""
    limit = window = 1 << 32
    """How many messages one command takes, and how many a folder shows."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Connection)
        self.url = f"imap://ada@example.org@127.0.0.1:{self.server_address[1]}"
        self.folders = {"INBOX": Folder(), self.junk: Folder(r"\Junk")}
        self.damaged, self.script, self.commands = set(), {}, []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def add(self, name, mail, seen=False):
        folder = self.folders.setdefault(name, Folder())
        for message in mail:
            folder.mail[folder.next_uid] = message, seen
            folder.next_uid += 1

    def messages(self, name):
        return [message for message, _ in self.folders[name].mail.values()]

    def unreadable(self, number, uid):
        """What a FETCH of a damaged message's body gives: the data, and the tagged reply."""
        return b"", b"NO failed"

    def refusal(self, verb, connection):
        return None


class Yahoo(Provider):
    junk, limit = "Bulk", 20
    capabilities = f"{Provider.capabilities} MESSAGELIMIT={limit}"

    def unreadable(self, number, uid):
        return b"", b"NO [UNAVAILABLE] UID FETCH Server error while fetching messages"


class Microsoft(Provider):
    junk = "Junk-E-Mail"

    def unreadable(self, number, uid):
        return b"", b"NO Server Unavailable. 15"


class Exchange(Provider):
    def unreadable(self, number, uid):
        report = (
            b"From: Microsoft Exchange Server 2010\r\n"
            b"Subject: Retrieval using the IMAP4 protocol failed for the following message: %d\r\n"
            b"\r\nThe server couldn't retrieve the following message.\r\n"
        )
        return _body(number, uid, b"", report % uid), OK


class NetEase(Provider):
    junk, omits = "垃圾邮件", ("UIDNEXT",)

    def refusal(self, verb, connection):
        if verb == "AUTHENTICATE":
            return b"BAD Not support mechanism"
        if verb in ("SELECT", "EXAMINE") and not connection.has_id:
            return b"NO %b Unsafe Login. Please contact kefu@188.com for help" % verb.encode()
        return None


class Gmail(Provider):
    junk = "[Gmail]/Spam"

    def unreadable(self, number, uid):
        return b"", OK


class ICloud(Provider):
    def unreadable(self, number, uid):
        return b"* %d FETCH (UID %d)\r\n" % (number, uid), OK


def _body(number, uid, section, data):
    return b"* %d FETCH (UID %d BODY[%b] {%d}\r\n%b)\r\n" % (number, uid, section, len(data), data)


class Connection(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True
    selected, has_id = "", False

    def handle(self):
        self.say("* OK ready")
        for line in self.rfile:
            tag, _, command = line.decode().strip().partition(" ")
            self.wfile.write(b"%b %b\r\n" % (tag.encode(), self.answer(command) or OK))

    def say(self, line):
        self.wfile.write(line.encode() + b"\r\n")

    def answer(self, command):
        self.server.commands.append(command)
        for pattern, (*untagged, last) in self.server.script.items():
            if re.search(pattern, f"{self.selected}: {command}"):
                for line in untagged:
                    self.say(line)
                return last.encode()
        words = re.findall(r'"[^"]*"|[^\s()]+', command.removeprefix("UID "))
        verb, *words = (word.strip('"') for word in words)
        return self.server.refusal(verb, self) or getattr(self, f"do_{verb.lower()}")(*words)

    def named(self, spelled):
        return next(name for name in self.server.folders if encode(name).decode() == spelled)

    def shown(self, name):
        return list(self.server.folders[name].mail)[-self.server.window :]

    def chosen(self, ranges, by_uid=True):
        """UIDs by sequence number, and the reply that RFC 9738 gives if some were passed over."""
        uids = dict(enumerate(self.shown(self.selected), 1))
        last = str(max(uids.values() if by_uid else uids, default=0))
        spans = [sorted(map(int, each.split(":"))) for each in ranges.replace("*", last).split(",")]
        found = [
            (number, uid)
            for number, uid in uids.items()
            if any(span[0] <= (uid if by_uid else number) <= span[-1] for span in spans)
        ]
        if len(found) <= (limit := self.server.limit):
            return dict(found), OK
        return dict(found[-limit:]), b"OK [MESSAGELIMIT %d %d] done" % (limit, found[-limit][1])

    def do_capability(self):
        self.say(f"* CAPABILITY IMAP4rev1 {self.server.capabilities}")

    def do_authenticate(self, mechanism):
        self.say("+ ")
        return self.do_login(*base64.b64decode(self.rfile.readline()).decode().split("\0")[1:])

    def do_login(self, user, password):
        return OK if password == PASSWORD else b"NO [AUTHENTICATIONFAILED] Invalid credentials"

    def do_id(self, *fields):
        self.has_id = "name" in fields
        self.say("* ID NIL")

    def do_noop(self):
        pass

    def do_logout(self):
        self.say("* BYE")

    def do_list(self, *_):
        for name, folder in self.server.folders.items():
            self.say(f'* LIST ({folder.use}) "/" "{encode(name).decode()}"')

    def do_status(self, spelled, *asked):
        folder = self.server.folders[self.named(spelled)]
        unseen = sum(not seen for _, seen in folder.mail.values())
        known = {"UIDVALIDITY": 1, "UIDNEXT": folder.next_uid}
        known |= {"MESSAGES": len(folder.mail), "UNSEEN": unseen}
        items = (f"{item} {known[item]}" for item in asked if item not in self.server.omits)
        self.say(f'* STATUS "{spelled}" ({" ".join(items)})')

    def do_select(self, spelled):
        self.selected = self.named(spelled)
        for line in (f"* {len(self.shown(self.selected))} EXISTS", "* OK [UIDVALIDITY 1] ."):
            if not any(item in line for item in self.server.omits):
                self.say(line)

    do_examine = do_select

    def do_search(self, first, second, *_):
        by_uid, mail = first == "UID", self.server.folders[self.selected].mail
        chosen, reply = self.chosen(second if by_uid else first, by_uid)
        found = (
            str(uid)
            for uid in chosen.values()
            if by_uid or second in ("UNDELETED", "SEEN" if mail[uid][1] else "UNSEEN")
        )
        self.say(" ".join(["* SEARCH", *found]))
        return reply

    def do_fetch(self, ranges, item, *_):
        chosen, reply = self.chosen(ranges)
        # Another client has flagged a message.
        self.say(r"* 1 FETCH (FLAGS (\Flagged))")
        for number, uid in chosen.items():
            data = self.server.folders[self.selected].mail[uid][0]
            if item == "RFC822.SIZE":
                date = 'INTERNALDATE "01-Jan-2100 10:{:02}:{:02} +0000"'.format(*divmod(uid, 60))
                self.say(f"* {number} FETCH (UID {uid} RFC822.SIZE {len(data)} {date})")
            elif (self.selected, uid) in self.server.damaged:
                data, reply = self.server.unreadable(number, uid)
                self.wfile.write(data)
            else:
                self.wfile.write(_body(number, uid, item[10:-1].encode(), data))
        return reply

    def do_move(self, ranges, target):
        chosen, reply = self.chosen(ranges)
        for uid in chosen.values():
            message, seen = self.server.folders[self.selected].mail.pop(uid)
            self.server.add(self.named(target), [message], seen)
        return reply
