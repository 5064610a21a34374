"""MkDocs hooks: add to the site what cannot be written in docs/ for a code host to show."""

import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).parents[2]
_PUBLIC_NAME = re.compile(r"^\| `(prim\w+\.\w+)` \|", re.MULTILINE)


def on_files(files: Files, config: MkDocsConfig) -> None:
    """Make the README the home page."""
    home = (ROOT / "README.md").read_text().replace("](docs/", "](")
    home = home.replace("](LICENSE)", "](LICENSE.txt)")
    files.append(File.generated(config, "index.md", content=home))
    files.append(File.generated(config, "LICENSE.txt", abs_src_path=str(ROOT / "LICENSE")))


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    """Follow each table of public names with their full documentation."""
    if page.file.src_uri != "reference/api.md":
        return markdown
    return "".join(
        _PUBLIC_NAME.sub(r"| [`\1`][\1] |", section)
        + "".join(f"\n::: {name}\n" for name in _PUBLIC_NAME.findall(section))
        + "\n"
        for section in re.split(r"^(?=## )", markdown, flags=re.MULTILINE)
    )
