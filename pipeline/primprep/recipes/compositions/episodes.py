"""Draw a built dataset's episodes again, and leave its shards as they are."""

import shutil
from pathlib import Path

from pydantic import TypeAdapter

from primprep.engine.output import replacing_dataset
from primprep.language.synonyms import Synonyms
from primprep.recipes.base.built import BuiltDataset
from primprep.recipes.base.engine import new_engine
from primprep.settings import EpisodesSettings
from primprep.stages.episodes import EpisodeOptions
from primprep.writing.episodes import add_episodes
from primprep.writing.seal import seal_dataset
from primschema import Dataset, PrimError
from primschema.manifest import CARD_NAME


def redraw_episodes(settings: EpisodesSettings) -> BuiltDataset:
    out = Path(Dataset(settings.dataset).root)
    engine = new_engine(settings, uses_gpu=False)
    with replacing_dataset(out) as folder, engine.cluster:
        # Opened again, as another build may have replaced it before the lock was taken.
        dataset = Dataset(out)
        old = dataset.manifest
        if "synonym_lists" not in old.settings:
            raise PrimError(f"{out} is a {old.task} dataset. Only compositions have episodes.")
        dataset.items("train", ["item_id"])  # Raises if an index is damaged.
        rewritten = {CARD_NAME, *(old.episodes.files if old.episodes else ())}
        files = {name: file for name, file in old.files.items() if name not in rewritten}
        for name in files:
            _link(out / name, folder / name)

        synonyms = TypeAdapter(Synonyms).validate_python(old.settings["synonym_lists"])
        seed = old.settings["seed"] if settings.seed is None else settings.seed
        assert isinstance(seed, int)
        options = EpisodeOptions(synonyms, settings.shots, settings.count, seed)
        bare = old.model_copy(update={"episodes": None, "files": files})
        seal_dataset(folder, add_episodes(folder, bare, options, engine))
    return BuiltDataset(out, engine.reports)


def _link(file: Path, link: Path) -> None:
    link.parent.mkdir(exist_ok=True)
    try:
        link.hardlink_to(file)
    except OSError:  # Some shared file systems have no links.
        shutil.copyfile(file, link)
