"""The manual agrees with the code. `make docs` also checks its links, as the site has them."""

import re
import runpy

import pytest

import primprep.cli
import primtrain.cli
from manual import PAGES, ROOT, calls, shown

PROGRAMS = {"primprep": primprep.cli.PROGRAM, "primtrain": primtrain.cli.PROGRAM}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def assert_exists(page, anchor):
    """With the anchors that a code host gives to headings."""
    assert page.exists()
    if anchor:
        headings = re.findall(r"^#+ (.*)", page.read_text().lower(), re.M)
        assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_the_reference_and_the_notebook_are_up_to_date():
    generate = runpy.run_path(str(ROOT / "docs/_tools/generate.py"))
    assert not generate["stale_files"](), "Run `make docs`."


@each_page
def test_every_command_has_valid_settings(page):
    for program, *arguments in (call for line in shown(page) for call in calls(line)):
        PROGRAMS[program].parse(arguments).settings()


@each_page
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        assert_exists(page.parent / file if file else page, anchor)


def test_the_code_points_to_pages_that_exist():
    folders = ["schemas", "pipeline", "training", "benchmarks", "examples"]
    files = [*ROOT.glob("mk/*"), *(f for each in folders for f in (ROOT / each).rglob("*.py"))]
    for file in files:
        for page, anchor in re.findall(r"(docs/[\w/-]+\.md)#?([\w-]*)", file.read_text()):
            assert_exists(ROOT / page, anchor)
