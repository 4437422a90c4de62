"""What a model has learned. It reads and checks the whole model; raises SpamnbError."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from spamnb.engine.model import ALL_SECTIONS, REPAIR, Model, from_sections
from spamnb.errors import ModelError
from spamnb.settings import Settings
from spamnb.store.lesson import Label
from spamnb.store.locations import open_store


@dataclass
class Report:
    location: str
    exists: bool = False
    model: Model = field(default_factory=Model)
    size: int = 0
    accounts: dict[str, Counter[Label]] = field(default_factory=lambda: defaultdict(Counter))
    first_taught: float | None = None
    last_taught: dict[Label, float] = field(default_factory=dict)


def report_on(settings: Settings) -> Report:
    store = open_store(settings.model_location)
    if settings.model is None and not store.exists():
        return Report(store.location)
    with store.reading() as view:
        model = from_sections(view.sections(ALL_SECTIONS), ALL_SECTIONS, store.location)
        report = Report(store.location, True, model)
        for lesson in view.lessons():
            report.accounts[lesson.account][lesson.label] += 1
            report.first_taught = min(lesson.time, report.first_taught or lesson.time)
            latest = report.last_taught.get(lesson.label, lesson.time)
            report.last_taught[lesson.label] = max(lesson.time, latest)
    if sum(counts.total() for counts in report.accounts.values()) != model.lessons:
        raise ModelError(f"the model {store.location} is damaged, or out of step: {REPAIR}")
    report.size = store.size()
    return report
