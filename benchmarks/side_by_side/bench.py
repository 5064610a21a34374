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

from primprep.engine.ledger import Ledger
from primprep.sample import cached_sample
from primprep.sources import Task, read_corpus
from primprep.sources.corpus import Media

# A GPU needs far more work than two cores before its start stops mattering.
_MORE_ON_A_GPU = 64


class Unavailable(Exception):
    """A row cannot run here, for the reason given."""


@dataclass(frozen=True)
class Bench:
    data: Path
    scratch: Path
    device: str
    spacy_model: str
    scale: float

    @property
    def on_gpu(self) -> bool:
        return self.device == "cuda"

    def target(self, cpu: str, gpu: str) -> str:
        return gpu if self.on_gpu else cpu

    def images(self, on_a_cpu: int) -> int:
        return max(2, round(on_a_cpu * self.scale * (_MORE_ON_A_GPU if self.on_gpu else 1)))

    def folder(self) -> Path:
        return Path(mkdtemp(dir=self.scratch))

    def emptied(self, name: str) -> Path:
        """The same place for each repeat, so that a benchmark does not fill the disk."""
        shutil.rmtree(self.scratch / name, ignore_errors=True)
        return self.scratch / name

    def corpus(self, name: str, stand_in: str) -> Path:
        if (self.data / name).exists():
            return self.data / name
        print(f"There is no {self.data / name}, so the generated sample stands in for it.")
        return cached_sample(self.scratch, [stand_in]) / stand_in

    def media(self, name: str, stand_in: str, task: Task) -> list[Media]:
        """Those of a corpus whose images are present."""
        media = read_corpus(self.corpus(name, stand_in), Ledger(), task=task).media
        return [record for record in media if image_file(record).is_file()]

    def build(self, *arguments: object) -> Path:
        """A dataset for a row to read."""
        out = self.folder() / "dataset"
        primprep(*arguments, "--out", out, "--cache", self.scratch / "cache")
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
