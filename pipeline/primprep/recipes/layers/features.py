"""A layer of features: another model's rows for the same regions or clips, or an import."""

import numpy as np

from primprep.engine.arrays import MatrixReader
from primprep.engine.cluster import Cluster
from primprep.engine.results import Address
from primprep.recipes.base.engine import auto_precision
from primprep.recipes.layers.job import LayerJob
from primprep.recipes.layers.maker import LayerMaker
from primprep.settings import LayerSettings
from primprep.sources.boxes import box_rows
from primprep.sources.features import open_features
from primprep.stages.feature_import import Import, import_features
from primprep.stages.frames import extract_frames
from primprep.stages.regions import Regions, extract_regions
from primprep.vision import find_region_extractor
from primprep.writing.layer_samples import StoredFeatures
from primschema.manifest import LayerRecord

# Detectors differ on whether a box includes its last pixel.
_EDGE_PIXELS = 1.5


class ComputedFeatures(LayerMaker):
    kinds = ("features",)

    def __init__(self, settings: LayerSettings, cluster: Cluster) -> None:
        super().__init__(settings, cluster)
        precision = auto_precision(cluster) if settings.precision == "auto" else settings.precision
        self.model = find_region_extractor(
            settings.regions, weights=settings.region_weights, precision=precision
        )

    @property
    def usual_name(self) -> str:
        return self.model.record.name.partition(".")[0]

    def make(self, job: LayerJob) -> LayerRecord:
        media, images = job.open_files(), job.files.images
        if job.has_videos:
            found = job.without_damaged(extract_frames(job.clips(media), self.model, job.engine))
        else:
            # An image with no box gets one row, for the whole of it.
            regions = {m.id: Regions(images[m.id], box_rows(m, not m.boxes)) for m in media}
            found = extract_regions(regions, self.model, job.engine)
        job.require_enough(found)
        return job.write_tars(
            self.name,
            {id_: StoredFeatures(self.name, id_, address) for id_, address in found.items()},
            kind="features",
            feature_dim=_width(next(iter(found.values()))),
            same_rows=all(job.stored.row_counts[media_id] for media_id in found),
            models={"regions": self.model.record},
        )


class ImportedFeatures(LayerMaker):
    kinds = ("features",)

    def __init__(self, settings: LayerSettings, cluster: Cluster) -> None:
        super().__init__(settings, cluster)
        assert settings.features
        self.file, self.store = settings.features, open_features(settings.features)

    @property
    def usual_name(self) -> str:
        return "imported" if self.file.stem.lower() == "features" else self.file.stem

    def make(self, job: LayerJob) -> LayerRecord:
        media = list(job.stored.records.values())
        skip = self.settings.skip_missing
        imports = import_features(media, self.store, job.engine, job.ledger, skip)
        job.require_enough(each.media.id for each in imports)
        return job.write_tars(
            self.name,
            {
                each.media.id: StoredFeatures(self.name, each.media.id, each.features, each.boxes)
                for each in imports
            },
            kind="features",
            feature_dim=_width(imports[0].features),
            same_rows=all(_has_the_same_rows(each, job) for each in imports),
            settings={"features": self.store.origin},
        )


def _width(features: Address) -> int:
    return int(MatrixReader()(features).shape[1])


def _has_the_same_rows(imported: Import, job: LayerJob) -> bool:
    """Rows with no boxes of their own are taken to be the dataset's, if there are as many."""
    if imported.rows != job.stored.row_counts[imported.media.id]:
        return False
    if imported.boxes is None:
        return True
    boxes = box_rows(imported.media)
    return boxes.shape == imported.boxes.shape and np.allclose(
        boxes, imported.boxes, rtol=0, atol=_EDGE_PIXELS
    )
