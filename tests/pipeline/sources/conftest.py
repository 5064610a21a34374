import json
from typing import NamedTuple

import pytest

from primprep.engine.ledger import Ledger
from primprep.sources import read_corpus
from primprep.sources.corpus import Corpus, ReadOptions


class Reading(NamedTuple):
    corpus: Corpus
    tallies: dict
    rejects: dict
    """Each rejected record's reason, by its id."""

    @property
    def texts(self):
        return [text for media in self.corpus.media for text in media.texts]


@pytest.fixture(scope="session")
def read():
    """Read a source, and check what must hold of every corpus of questions or queries."""

    def read(source, task, **options):
        ledger = Ledger()
        corpus = read_corpus(source, ledger, ReadOptions(**options), task)
        for media in corpus.media:
            assert 0 < len(media.texts) == len({text.id for text in media.texts})
            assert all(text.label and text.split in corpus.roles for text in media.texts)
        kept = {
            "media": len({media.id for media in corpus.media}),
            "text": sum(len(media.texts) for media in corpus.media),
            "box": sum(len(media.boxes) for media in corpus.media),
        }
        rejects = {row["record_id"]: row["reason"] for row in ledger.rejects().to_pylist()}
        return Reading(corpus, ledger.close(kept), rejects)

    return read


@pytest.fixture(scope="session")
def write():
    """Write files below a folder: a string as it is, and anything else as JSON."""

    def write(root, files):
        for name, content in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            text = content if isinstance(content, str) else json.dumps(content)
            (root / name).write_bytes(text.encode())
        return root

    return write
