"""Reading a report in tests, and a dataset whose every text is markup."""

import base64
import io
from html.parser import HTMLParser
from typing import NamedTuple

from PIL import Image

from pipeline.audit.planting import Copy, renamed
from primschema.manifest import ModelRecord

MARKUP = '"><b id="planted">[red]x[/red]{{7*7}}\x1b[2J\u202e'
SHOWN = '"><b id="planted">[red]x[/red]{{7*7}}\\x1b[2J\\u202e'


class Element(NamedTuple):
    tag: str
    attributes: dict

    def has(self, name):
        return name in (self.attributes.get("class") or "").split()


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.elements.append(Element(tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    def all(self, tag, name=None):
        return [e for e in self.elements if e.tag == tag and (name is None or e.has(name))]


def picture(data_url):
    return Image.open(io.BytesIO(base64.b64decode(data_url.partition(",")[2])))


def with_markup(root):
    copy = Copy(root)
    for split, samples in copy.splits.items():
        copy.splits[split] = [renamed(sample, sample.media_id + MARKUP) for sample in samples]
        for item in copy.items(split):
            item["text"] += MARKUP
            item["words"][0] = MARKUP[:18] + "\x1b[2J"
            item["xpos"][0] = '"><b>'
            item |= {name: [MARKUP] for name in ("answers", "key_words") if name in item}
    copy.splits[next(split for split in copy.splits if "test" in split)].append(
        copy.splits["train"][0]  # So that the audit quotes an id.
    )
    copy.rejects = [{"record_id": MARKUP, "kind": "text", "action": "dropped", "reason": MARKUP}]
    model = ModelRecord(name=MARKUP, weights_sha256=MARKUP, caveats=[MARKUP])
    copy.update(name=MARKUP, credit=MARKUP, warnings=[MARKUP], models={"regions": model})
    copy.update(settings=copy.manifest.settings | {"seed": 0, MARKUP: MARKUP}, episodes=None)
    return copy
