"""The settings of each function of the API. Every field is also a flag and a TOML key."""

from primprep.settings.checking import (
    AuditSettings,
    CacheSettings,
    PageSettings,
    PruneSettings,
    VerifySettings,
)
from primprep.settings.common import (
    DatasetSettings,
    EngineSettings,
    MediaSettings,
    PipelineSettings,
    WorkerSettings,
)
from primprep.settings.compositions import (
    BuildSettings,
    EpisodesSettings,
    ExportSplitSettings,
    PairsSettings,
    SuggestSettings,
)
from primprep.settings.effects import EffectsSettings
from primprep.settings.exporting import ExportSettings
from primprep.settings.images import ChoiceSettings, ImageSettings, TaskSettings
from primprep.settings.layers import LayerSettings, RemoveLayerSettings
from primprep.settings.preparing import ModelsSettings, SampleSettings

__all__ = [
    "AuditSettings",
    "BuildSettings",
    "CacheSettings",
    "ChoiceSettings",
    "DatasetSettings",
    "EffectsSettings",
    "EngineSettings",
    "EpisodesSettings",
    "ExportSettings",
    "ExportSplitSettings",
    "ImageSettings",
    "LayerSettings",
    "MediaSettings",
    "ModelsSettings",
    "PageSettings",
    "PairsSettings",
    "PipelineSettings",
    "PruneSettings",
    "RemoveLayerSettings",
    "SampleSettings",
    "SuggestSettings",
    "TaskSettings",
    "VerifySettings",
    "WorkerSettings",
]
