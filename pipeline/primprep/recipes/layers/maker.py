"""What each kind of layer provides."""

import re
from abc import ABC, abstractmethod

from primprep.engine.cluster import Cluster
from primprep.recipes.layers.job import LayerJob
from primprep.settings import LayerSettings
from primschema import Dataset
from primschema.manifest import LayerRecord

_ARRAY_KEYS = {"boxes", "features", "row_counts", "epoch_masks", "tokens"}
_PICTURE_KEYS = {"image", "image_boxes", "image_size", "frames", "frames_counts"}


def taken_keys(dataset: Dataset) -> set[str]:
    """A loader puts a layer's features or columns beside these keys of an item or a batch."""
    return {*_ARRAY_KEYS, *_PICTURE_KEYS, *dataset.schema.names}


class LayerMaker(ABC):
    """Making one finds its models, so that a missing one stops the work in seconds."""

    kinds: tuple[str, ...]
    """The kinds of layer that it writes, and so may replace."""

    def __init__(self, settings: LayerSettings, cluster: Cluster) -> None:
        self.settings = settings

    @property
    def name(self) -> str:
        usual = re.sub(r"^[^a-z]+", "", re.sub(r"[^a-z0-9]+", "_", self.usual_name.lower()))
        return self.settings.name or usual[:48].rstrip("_") or self.kinds[0]

    @property
    @abstractmethod
    def usual_name(self) -> str: ...

    @abstractmethod
    def make(self, job: LayerJob) -> LayerRecord: ...
