"""`spamnb init`: a commented config file and an empty model. It overwrites nothing."""

import json
import os
import textwrap

import click

from spamnb.cli.options import SettingsSource, with_settings
from spamnb.cli.output.terminal import say, warn
from spamnb.settings import DECLARED, USUAL_HISTORY_DAYS, Settings, Use, load_settings, user_config
from spamnb.store.handle import Store

INTRODUCTION = """\
# spamnb's settings. To change one, take the # off its line and edit the value.
# A flag (--spam-score) or a variable (SPAMNB_SPAM_SCORE) outranks this file.
"""


@click.command()
@with_settings(Use.MODEL)
def init(source: SettingsSource) -> None:
    """Write a commented config file and an empty model, where there are none.

    \b
      spamnb init
      sudo spamnb init --config /etc/spamnb/spamnb.toml --model /var/lib/spamnb/model.db
    """
    config = source.config or user_config()
    had_config = config.exists()
    settings = load_settings(source.flags, config if had_config else None)
    store = Store(settings.model_location).model
    had_model = store.exists()
    store.create()
    if not had_config:
        config.parent.mkdir(parents=True, exist_ok=True)
        # A URL may hold a password.
        config.touch(0o600 if "://" in settings.model_location else 0o666)
        config.write_text(_config_text(settings), encoding="utf-8")
    elif source.flags["model"] and load_settings({}, config).model != settings.model:
        warn(f"{config} was kept, and does not name this model: set `model` there")
    say(f"Config: {config} ({'kept' if had_config else 'created'})")
    say(f"Model:  {store.location} ({'kept' if had_model else 'created'})")
    say("Next:   spamnb train --mailbox ~/Maildir")


def _config_text(settings: Settings) -> str:
    paragraphs = [INTRODUCTION]
    for name, declared in DECLARED.items():
        summary = declared.summary + (" For example:" if declared.example else "")
        line = f"#{name} = {json.dumps(declared.example or declared.default)}"
        if name == "model" and settings.model:
            place = settings.model if "://" in settings.model else os.path.abspath(settings.model)
            summary, line = declared.summary, f"model = {json.dumps(place, ensure_ascii=False)}"
        elif name == "history_days":
            line = f"{name} = {USUAL_HISTORY_DAYS}"
        comment = textwrap.fill(summary, 96, initial_indent="# ", subsequent_indent="# ")
        paragraphs.append(f"{comment}\n{line}\n")
    return "\n".join(paragraphs)
