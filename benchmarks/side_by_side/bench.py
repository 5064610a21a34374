"""What the rows share: the corpora, a scratch folder, the device, and ways to run the project."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp

from primprep.engine.cluster import Cluster
from primprep.engine.ledger import Ledger
from primprep.recipes.base.engine import auto_precision
from primprep.sample import write_sample
from primprep.sources import CorpusKind, read_corpus
from primprep.sources.corpus import Media


class Unavailable(Exception):
    """A row cannot run here, for the reason given."""


@dataclass(frozen=True)
class Bench:
    data: Path | None
    scratch: Path
    device: str
    spacy_model: str
    scale: float
    random_weights: bool
    miniature: bool
    """Tiny models and inputs, which show only that the rows run and agree."""

    @property
    def on_gpu(self) -> bool:
        return self.device == "cuda"

    @property
    def precision(self) -> str:
        """What `--precision auto` asks of the models here."""
        return auto_precision(Cluster(device=self.device))

    def target(self, cpu: str, gpu: str) -> str:
        return "" if self.miniature else gpu if self.on_gpu else cpu

    def size(self, cpu: int, gpu: int, miniature: int) -> int:
        """A GPU needs far more work than two cores before its start stops mattering."""
        if self.miniature:
            return miniature
        return max(2, round(self.scale * (gpu if self.on_gpu else cpu)))

    def folder(self) -> Path:
        return Path(mkdtemp(dir=self.scratch))

    def emptied(self, name: str) -> Path:
        """The same place for each repeat, so that a benchmark does not fill the disk."""
        shutil.rmtree(self.scratch / name, ignore_errors=True)
        return self.scratch / name

    def corpus(self, name: str, stand_in: str) -> Path:
        if found := self.real(name):
            return found
        if self.data:
            print(f"There is no {self.data / name}, so the generated sample stands in for it.")
        if not (sample := self.scratch / f"sample-{stand_in}").exists():
            write_sample(sample, 48 if self.miniature else 200, seed=0, parts=[stand_in])
        return sample / stand_in

    def real(self, name: str) -> Path | None:
        return self.data / name if self.data and (self.data / name).exists() else None

    def media(self, name: str, stand_in: str, kind: CorpusKind) -> list[Media]:
        """Those of a corpus whose images are present."""
        media = read_corpus(self.corpus(name, stand_in), Ledger(), kind=kind).media
        return [record for record in media if image_file(record).is_file()]

    def build(self, *arguments: object) -> Path:
        """A dataset for a row to read."""
        out = self.folder() / "dataset"
        primprep(*arguments, "--out", out, "--cache", self.scratch / "cache", "--workers", 2)
        return out


def image_file(media: Media) -> Path:
    return media.folder / str(media.file)


def primprep(*arguments: object) -> None:
    python("-m", "primprep", *arguments)


def python(*arguments: object, **environment: str) -> None:
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    if done.returncode:
        raise RuntimeError(f"{' '.join(command)} failed:\n{done.stderr}")


def write_lines(path: Path, records: Iterable[dict[str, object]]) -> Path:
    path.write_text("".join(f"{json.dumps(record)}\n" for record in records))
    return path
