"""Which pairs a build holds out, and which published or exported lists of images it follows."""

from primprep.language.synonyms import load_synonyms
from primprep.settings import BuildSettings
from primprep.splits.exported import CompositionSplit, read_composition_split
from primprep.splits.holdout import Holdout, choose_pairs
from primprep.splits.image_lists import ImageLists, read_image_lists
from primschema.errors import PrimError


def choose_split(settings: BuildSettings) -> tuple[Holdout, ImageLists | CompositionSplit | None]:
    path = settings.image_lists
    exported = read_composition_split(path) if path else None
    if path and settings.cautious and not (exported and exported.cautious):
        raise PrimError(
            f"`image_lists=` {path} fixes the training images, and is not from a cautious build. "
            "Leave out `cautious=` or `image_lists=`."
        )
    if exported is None:
        pairs = choose_pairs(settings.holdout)
        holdout = Holdout(pairs, load_synonyms(settings.synonyms))
        return holdout, read_image_lists(path, pairs) if path else None

    if settings.val_compositions and not exported.val_pairs:
        raise PrimError(
            f"`image_lists=` {path} fixes train and val, and has no validation pairs. Leave out "
            "`val_compositions=`."
        )
    holdout = Holdout(exported.heldout_pairs, exported.synonyms)
    pairs_given = "holdout" in settings.model_fields_set
    given = Holdout(
        choose_pairs(settings.holdout) if pairs_given else holdout.lemmas,
        load_synonyms(settings.synonyms) if settings.synonyms else holdout.synonyms,
    )
    if given.lemmas != holdout.lemmas:
        raise PrimError(
            f"`image_lists=` {path} has other held-out pairs or synonyms than those given. Leave "
            "out `holdout=` and `synonyms=`, and its own are used."
        )
    return holdout, exported
