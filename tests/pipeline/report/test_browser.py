"""The page in headless Chromium: on PATH, or named by $CHROMIUM."""

import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image, ImageColor

from pipeline.audit.planting import TASKS
from pipeline.report.pages import SHOWN, Page, with_markup
from primschema.display.colours import effect_colour, effect_tint

CHROMIUM = os.environ.get("CHROMIUM") or next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)
FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--enable-logging=stderr"),
    # Chromium does not start as root otherwise.
    *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
]

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium: apt install chromium")


def browse(page):
    """The document as the browser holds it, its pixels, and what its console says."""
    shot = page.with_suffix(".png")
    own = [f"--user-data-dir={page.parent / 'profile'}", f"--screenshot={shot}", "--dump-dom"]
    command = [CHROMIUM, *FLAGS, *own, "--window-size=1200,900", page.as_uri()]
    ended = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True)
    console = re.findall(r":CONSOLE.*", ended.stderr)
    return Page(ended.stdout), np.asarray(Image.open(shot).convert("RGB"), int), console


def pixels_of(screen, colour):
    return int((np.abs(screen - ImageColor.getrgb(colour)).max(axis=2) <= 3).sum())


@pytest.mark.parametrize(
    "task", [pytest.param(task, marks=[pytest.mark.slow] * (task != "vqa")) for task in TASKS]
)
def test_it_draws_its_colours_and_pictures_without_a_complaint(primprep, built, tmp_path, task):
    primprep("report", built / task, "--source", built / "world", "--out", "with.html")
    _, screen, console = browse(tmp_path / "with.html")
    assert console == []
    colours = ["#cfe5f8"] if task == "compositions" else [effect_tint(1), effect_colour(1)]
    assert all(pixels_of(screen, colour) > 500 for colour in colours)
    # The sample's backgrounds are mid grey, and nothing of the page's own is.
    grey = (np.ptp(screen, axis=2) < 16) & (screen[..., 0] > 110) & (screen[..., 0] < 205)
    assert grey.mean() > 0.04


@pytest.mark.slow
def test_markup_stays_text_and_the_policy_would_stop_it_anyway(primprep, built, tmp_path):
    primprep("report", with_markup(built / "vqa").write(tmp_path / "set"), "--out", "page.html")
    page = tmp_path / "page.html"
    Image.new("RGB", (200, 200), "#ff00ff").save(tmp_path / "outside.png")
    intruders = '<body><script>document.body.remove()</script><img src="outside.png">'
    page.write_text(page.read_text("utf-8").replace("<body>", intruders), "utf-8")
    document, screen, console = browse(page)
    assert SHOWN in document.text
    assert not [element for element in document.all("b") if element.attributes]
    assert document.all("main")
    assert pixels_of(screen, "#ff00ff") == 0
    assert len(console) == 2
    assert all("Content Security Policy" in line for line in console)
