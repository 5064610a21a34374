"""Draw a built dataset's episodes again, and leave its shards as they are."""

from pydantic import TypeAdapter

from primprep.language.synonyms import Synonyms
from primprep.recipes.base.built import BuiltDataset
from primprep.recipes.base.engine import new_engine
from primprep.recipes.base.revision import folder_of, revising
from primprep.settings import EpisodesSettings
from primprep.stages.episodes import EpisodeOptions
from primprep.writing.episodes import add_episodes
from primschema import Dataset, PrimError
from primschema._shared.console import warn


def redraw_episodes(settings: EpisodesSettings) -> BuiltDataset:
    out, engine = folder_of(settings.dataset), new_engine(settings, uses_gpu=False)
    with revising(out) as revision, engine.cluster:
        old, folder = revision.manifest, revision.folder
        if "synonym_lists" not in old.settings:
            raise PrimError(f"{out} is a {old.task} dataset. Only compositions have episodes.")
        Dataset(out).items("train", ["item_id"])  # Raises if an index is damaged.
        revision.remove(old.episodes.files if old.episodes else [], episodes=None)

        synonyms = TypeAdapter(Synonyms).validate_python(old.settings["synonym_lists"])
        seed = old.settings["seed"] if settings.seed is None else settings.seed
        assert isinstance(seed, int)
        options = EpisodeOptions(synonyms, settings.shots, settings.count, seed)
        revision.manifest = add_episodes(folder, revision.manifest, options, engine)
    for warning in revision.manifest.warnings:
        warn(warning)
    return BuiltDataset(out, engine.reports)
