"""The real review page on loopback, and a browser that can reach nothing else."""

import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

from rig.support import SPAMNB, need_program, wait_for

PHONE, DESKTOP = {"width": 360, "height": 740}, {"width": 1280, "height": 800}
OFFLINE = (
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    # No name is looked up. Those under .test lead to loopback.
    "--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)
# Each window's address bar costs a second of CPU. The switch replaces Playwright's own, so this
# repeats those of its features that look for other hosts or change how a page loads.
LEAN = (
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,InitialWebUI,"
    "MediaRouter,OptimizationHints,NetworkTimeServiceQuerying,PreconnectToSearch,AimEnabled,"
    "LensOverlay,HttpsUpgrades,HttpsFirstBalancedModeAutoEnable,PaintHolding,RenderDocument,"
    "AvoidUnnecessaryBeforeUnloadCheckSync,DestroyProfileOnBrowserClose"
)


@contextmanager
def chromium():
    program = need_program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[*OFFLINE, LEAN])


@contextmanager
def serving_page(*options):
    """`spamnb web`, once it is ready. It must then stop cleanly."""
    with tempfile.NamedTemporaryFile() as file:
        log = Path(file.name).read_text
        with subprocess.Popen([SPAMNB, "web", *map(str, options)], stderr=file) as process:
            try:
                wait_for(lambda: "the review page is at" in log() or process.poll() is not None)
                assert process.poll() is None, log()
                yield
            finally:
                process.terminate()
        assert process.returncode == 0 and "error" not in log(), log()
