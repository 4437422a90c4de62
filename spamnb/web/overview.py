"""The first page. A user's is made from their own mail alone."""

import math
import time
from collections.abc import Mapping, Sequence
from datetime import date, datetime, timedelta
from typing import NamedTuple

from flask import Blueprint, render_template, request
from werkzeug import Response

from spamnb.history.report import WeeklyReport
from spamnb.history.search import Query
from spamnb.history.summary import HIGHEST_SCORE, LOWEST_SCORE, Day, Summary, summarize
from spamnb.policy.site_data import Thresholds
from spamnb.policy.tallies import unlock
from spamnb.server.checkup import check_up
from spamnb.users import show_user
from spamnb.web.context import (
    CORRECTIONS,
    VERDICTS,
    done,
    own_history,
    postmaster_only,
    site,
    store,
    visitor,
)

PERIODS = (1, 7, 14, 30, 90)
USUAL_PERIOD = 7
LATEST = 5
# Adding up so many takes about a second.
MOST_ENTRIES = 50_000

pages = Blueprint("overview", __name__)

MOST_LABELS = 5
BAR_SHARE = 0.72


@pages.get("/")
def overview() -> str:
    settings, history, user = site().settings, own_history(), visitor().user
    kept = settings.history_days or max(PERIODS)
    periods = sorted({min(days, kept) for days in PERIODS})
    days = request.args.get("days", type=int)
    days = days if days in periods else min(USUAL_PERIOD, kept)
    today = date.fromtimestamp(time.time())
    first = today - timedelta(days - 1)
    since = datetime(first.year, first.month, first.day).timestamp()
    if user:
        report, relay, summary = None, None, summarize(history, since, MOST_ENTRIES)
        thresholds = show_user(user, settings).thresholds
    else:
        report, relay = check_up(settings, since, MOST_ENTRIES)
        summary, thresholds = report.summary, Thresholds(settings.spam_score, settings.unsure_score)
    if is_partial := summary.verdicts.total() == MOST_ENTRIES:
        first = min(summary.days)
    volume, corrections = daily_charts(summary, first, today)
    # Each row shows its lessons and its moves.
    can_list = not (report and report.unreadable.keys() & {"model", "history", "moves"})
    return render_template(
        "overview.html",
        days=days,
        is_partial=is_partial,
        periods=periods,
        first=first.isoformat(),
        summary=summary,
        report=report,
        warnings=_warnings(report) if report else [],
        relay=relay,
        volume=volume,
        corrections=corrections,
        scores=score_chart(summary, thresholds),
        latest=history.page(Query(), LATEST).entries if can_list else [],
    )


@pages.post("/unlock")
def unlock_account() -> Response:
    postmaster_only()
    trust = bool(request.form.get("trust"))
    return done(unlock(store().site_data, request.form["account"], trust=trust))


def _warnings(report: WeeklyReport) -> list[str]:
    """Without those that have buttons here, or a page of their own."""
    advice = {hold.advice for hold in report.model.holds} if report.model else set()
    advice.update(report.accounts.values())
    return [warning for warning in report.warnings if warning not in advice]


class Stack(NamedTuple):
    name: str
    counts: Mapping[str, int]
    """By series."""
    label: str = ""
    """For the axis, which has no room for all."""


class Bar(NamedTuple):
    series: str
    title: str
    x: float
    y: float
    width: float
    height: float


class Chart(NamedTuple):
    series: Mapping[str, str]
    """Their names for people, from the bottom of a stack to its top."""
    columns: Sequence[Stack]

    @property
    def top(self) -> int:
        """A round, even number that no stack exceeds."""
        most = max(2, *(sum(column.counts.values()) for column in self.columns))
        unit = 10 ** int(math.log10(most))
        tops = (int(unit * times) for times in (1, 1.2, 1.6, 2, 3, 4, 6, 8, 10))
        return next(top for top in tops if top >= most and top % 2 == 0)

    def total(self, series: str) -> int:
        return sum(column.counts.get(series, 0) for column in self.columns)

    def middle(self, index: int) -> float:
        return 100 * (index + 0.5) / len(self.columns)

    def bars(self) -> list[Bar]:
        bars, width, top = [], 100 * BAR_SHARE / len(self.columns), self.top
        for index, column in enumerate(self.columns):
            x, y = self.middle(index) - width / 2, 100.0
            for series, name in self.series.items():
                if count := column.counts.get(series, 0):
                    y -= (height := 100 * count / top)
                    title = f"{column.name}: {name}, {count:,}"
                    bars.append(Bar(series, title, x, y, width, height))
        return bars


def daily_charts(summary: Summary, first: date, last: date) -> tuple[Chart, Chart]:
    """Of the volume, and of the corrections."""
    days = [first + timedelta(offset) for offset in range((last - first).days + 1)]
    step = math.ceil(len(days) / MOST_LABELS)
    volume, corrections = [], []
    for index, day in enumerate(days):
        counts, name = summary.days.get(day, Day()), f"{day.day} {day:%b}"
        label = "" if (len(days) - 1 - index) % step else name
        volume.append(Stack(name, counts.verdicts, label))
        corrections.append(Stack(name, counts.corrections, label))
    return Chart(VERDICTS, volume), Chart(CORRECTIONS, corrections)


def score_chart(summary: Summary, thresholds: Thresholds) -> Chart:
    scores = range(min(-10, *summary.scores, 0), max(10, *summary.scores, 0) + 1)
    ends = {LOWEST_SCORE: f"under {LOWEST_SCORE + 1}", HIGHEST_SCORE: f"{HIGHEST_SCORE} and more"}
    step = 5 if len(scores) <= 30 else 10
    columns = [
        Stack(
            ends.get(score, f"{score} to {score + 1}").replace("-", "−"),
            {thresholds.verdict_of(score + 0.5): summary.scores[score]},
            "" if score % step else str(score).replace("-", "−"),
        )
        for score in scores
    ]
    series = {
        "ham": f"Under {thresholds.unsure_score:g}",
        "unsure": f"{thresholds.unsure_score:g} to {thresholds.spam_score:g}",
        "spam": f"From {thresholds.spam_score:g}",
    }
    return Chart(series, columns)
