"""Waves of spam, and what `pull_back` makes of them."""

import random
import re
from itertools import islice

from spamnb.filter import Judge
from spamnb.history.moves import DOVECOT, Moves
from spamnb.history.pull_back import PullBack
from spamnb.history.recorder import Recorder
from spamnb.history.search import History, Query
from spamnb.mail.envelope import Envelope

_WORD = re.compile(rb"(?<= )[a-z]{3,}(?= )")


def varied(message, number):
    """A copy from another sender, with its own id, and a tenth of its words made up."""
    draw = random.Random(number)

    def word(old=None):
        made_up = bytes(draw.choices(b"abcdefghijklmnopqrstuvwxyz", k=7))
        return old[0] if old and draw.random() >= 0.1 else made_up

    head, body = re.split(rb"(?<=\n)(?=\r?\n)", message, maxsplit=1)
    head = re.sub(rb"(?im)^(from|message-id):.*\n([ \t].*\n)*", b"", head)
    domain = word() + b".com"
    head += b"From: %b@%b\r\nMessage-ID: <%b@%b>\r\n" % (word(), domain, word(), domain)
    return head + _WORD.sub(word, body)


def deliver(settings, deliveries):
    """Each is a message and its recipients. Returns their entries, the newest first."""
    judge = Judge(settings)
    recorder = Recorder(settings, judge, print)
    for message, *recipients in deliveries:
        envelope = Envelope(recipients=tuple(recipients))
        [(result, evidence, *_)] = judge.judge_all([message], envelope)
        recorder.record(message, evidence, envelope, result, via="smtp", outcome="accepted")
    assert recorder.close(60)
    return list(islice(History(settings).search(Query()), len(deliveries)))


def pulled(settings):
    """All the moves that `pull_back` asks for by now."""
    moves = Moves(settings)
    moves.beat(DOVECOT, running=True)
    PullBack(settings, DOVECOT).run(list(moves.read(None).values()))
    return [move for move in moves.read(None).values() if move.cause == "pull-back"]
