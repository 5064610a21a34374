"""Put together a run that tunes a CLIP-like model."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

import torch
from torch import nn

from primschema import Dataset, PrimError
from primschema._shared.console import say
from primschema.hashing import digest
from primschema.tasks import VALIDATION_SPLITS
from primtrain.clip.image_tower import record_image_tower
from primtrain.clip.model import Clip, find_files
from primtrain.clip.scoring import ClipTests
from primtrain.clip.tuning.captions import TrainingCaptions
from primtrain.clip.tuning.images import FrozenImages, TunedImages, choose_source, digest_images
from primtrain.clip.tuning.objective import Contrastive
from primtrain.clip.tuning.scorer import ClipScorer
from primtrain.clip.tuning.tuned_clip import TunedClip
from primtrain.clip.tuning.values import choose_values
from primtrain.data.fingerprint import Fingerprint, digest_columns
from primtrain.evaluation.retrieval import read_captions
from primtrain.loop.hardware import Hardware
from primtrain.loop.phases import Phase
from primtrain.loop.trainer import Plan
from primtrain.models import ModelConfig
from primtrain.runs.base_experiment import BaseExperiment
from primtrain.runs.folder import TUNED_CLIP
from primtrain.runs.record import RunRecord
from primtrain.settings import RunSettings
from primtrain.tasks import find_task


class ClipExperiment(BaseExperiment):
    """Making one finds the model's files. They are loaded only when the model is needed."""

    benchmark: ClipTests

    def __init__(self, settings: RunSettings, validation_only: bool = False) -> None:
        self._settings = settings
        self.hardware = _choose_hardware(settings)
        dataset = Dataset(settings.dataset)
        _require_captions(dataset)
        values, recorded, self.ignored = choose_values(settings, dataset, self.hardware.precision)
        self._values, self._files = values, find_files(values.model)
        if settings.out and self._files.weights.path.is_relative_to(settings.out.resolve()):
            raise PrimError(f"{settings.out} holds the model to be tuned. Choose another `out=`.")
        self._source = choose_source(dataset, self._files, values)
        layer = values.negatives if values.method == "negatives" else None
        self._captions = TrainingCaptions(dataset, layer)
        if layer and not any(caption.negatives for caption in self._captions.all):
            raise PrimError(f"The layer {layer!r} of {dataset.root} has no training negatives.")
        splits = _validation_splits(dataset) if validation_only else None
        self.benchmark = ClipTests(dataset, splits, values.negatives)
        model_digest = digest([self._files.weights.sha256, self._files.options])
        width = self._files.width
        self.record = RunRecord(
            task=dataset.manifest.task,
            dataset=dataset.root,
            splits={split: self._fingerprint(split) for split in dataset.splits},
            model=ModelConfig(
                name=values.model, vocabulary_size=0, feature_dim=width, width=width, dropout=0
            ),
            settings=recorded | {"model_digest": model_digest},
            environment=self._environment(),
        )

    @cached_property
    def _clip(self) -> Clip:
        return Clip(self._files, self.hardware.device, self.hardware.precision)

    @cached_property
    def _images(self) -> FrozenImages | TunedImages:
        kind = TunedImages if self._values.towers == "both" else FrozenImages
        return kind(self._source, self._clip)

    def initial_model(self) -> nn.Module:
        return TunedClip(self._clip, self._values.towers == "both", self._values.tuned_layers)

    def phases(self) -> list[Phase]:
        values, hardware, captions = self._values, self.hardware, self._captions
        with_negatives = sum(bool(caption.negatives) for caption in captions.all)
        say(
            f"Tuning on {len(captions.media_ids):,} images, from {self._source}, and on "
            f"{len(captions.all):,} captions, {with_negatives:,} of them with negatives. An epoch "
            "takes one caption of each image."
        )
        self._images.prepare_training()
        objective = Contrastive(
            captions, self._images.for_training, self._clip.loaded, values, hardware.ranks
        )
        plan = Plan(
            values.method,
            snapshot_seconds=self._settings.snapshot_seconds,
            **values.model_dump(include={"epochs", "schedule", "clip_norm", "patience", "seed"}),
        )
        return [Phase(objective, plan, values.learning_rate, values.weight_decay, hardware)]

    def scorer(self) -> ClipScorer:
        return ClipScorer(self._clip, self.benchmark, self._images.embedded)

    def finalise(self, model: nn.Module) -> None:
        assert isinstance(model, TunedClip)
        model.blend_with_original(self._values.tuned_share)

    def _default_name(self) -> str:
        return f"clip-{self._values.method}"

    def _export(self, path: Path) -> None:
        from primschema._shared.pretrained.clip.saving import save_clip

        weights = save_clip(self._clip.loaded, self._files, path / TUNED_CLIP)
        if self._values.towers == "text":
            record_image_tower(weights, self._files)
        say(f"The tuned model is clip:local-dir:{path / TUNED_CLIP}")

    def _fingerprint(self, split: str) -> Fingerprint:
        dataset = self._source.dataset
        if split == "train":
            texts = self._captions.digest
        else:
            captions = digest_columns(read_captions(dataset, split), ("item_id", "text"))
            texts = digest([captions, self.benchmark.digest])
        images = digest_images(self._source, split)
        return Fingerprint(count=dataset.sizes[split], items=texts, features=images)


def _choose_hardware(settings: RunSettings) -> Hardware:
    hardware = Hardware.choose(settings.device, settings.workers, settings.precision)
    # A CLIP model is large enough for bf16 to pay on a CPU too: it is about three times as quick.
    has_bf16 = hardware.device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    is_open = settings.precision == "auto"
    return replace(hardware, precision="bf16") if is_open and has_bf16 else hardware


def _require_captions(dataset: Dataset) -> None:
    if not find_task(dataset.manifest.task).has_captions:
        raise PrimError(
            f"A CLIP model is tuned on captioned images, and {dataset.root} is a "
            f"{dataset.manifest.task} dataset. Build one with `primprep build custom`."
        )
    if not dataset.sizes.get("train"):
        raise PrimError(f"{dataset.root} has no training items. Build it from more data.")


def _validation_splits(dataset: Dataset) -> list[str]:
    if splits := [split for split in VALIDATION_SPLITS if dataset.sizes.get(split)]:
        return splits
    raise PrimError(f"{dataset.root} has no validation items to score.")
