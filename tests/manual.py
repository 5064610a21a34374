"""Find the commands that the README and the manual show."""

import os
import re
import shlex
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
README = ROOT / "README.md"
PAGES = [README, *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("docs/reference/*.md"))]
OUTSIDE_MAKE = {name: value for name, value in os.environ.items() if "MAKE" not in name}
OUTSIDE_MAKE.pop("ARGS", None)


def blocks(page, language):
    """The title, or else "", and the code of each of a page's code blocks in one language."""
    return re.findall(
        rf'^```{language}(?: title="(.*?)")?\n(.*?)^```', page.read_text(), re.M | re.S
    )


def shown(page):
    """The lines of a page's shell blocks that call make or one of the two programs."""
    lines = "".join(code for _, code in blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [line for line in lines if re.match(r"(make|primprep|primtrain) ", line)]


def calls(line):
    """The calls of the two programs that a line makes, directly or through make."""
    words = shlex.split(line, comments=True)
    if words[0] != "make":
        return [words]
    dry_run = [*words, "--just-print", "--always-make"]
    recipe = subprocess.check_output(dry_run, cwd=ROOT, env=OUTSIDE_MAKE, text=True)
    ours = re.findall(r"^\S+/bin/((?:primprep|primtrain) .*)", recipe.replace("\\\n", " "), re.M)
    return list(map(shlex.split, ours))
