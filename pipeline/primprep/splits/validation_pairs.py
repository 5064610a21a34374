"""Hold more pairs out of training, so that val has novel items that are not the test's."""

from collections.abc import Container

from primprep.splits.compositions import Splits, pairs_of
from primprep.splits.holdout import Holdout
from primprep.splits.pair_lists import lemmas_of
from primprep.splits.suggestions import Limits, suggest_pairs
from primschema.errors import PrimError

_LIMITS = Limits(how_many=12, min_test_images=2, min_train_images=2, max_removed=0.15)


def choose_validation_pairs(splits: Splits) -> list[str]:
    """Common training pairs that share no phrase with the test's. No test image is read."""
    images = [list(pairs_of([image])) for image in splits.images["train"]]
    chosen, _ = suggest_pairs(images, images, splits.holdout.synonyms, _LIMITS, splits.holdout)
    if not chosen:
        raise PrimError(
            "No training pair can be held out for val and still leave its words in training. "
            "Build from more images, or leave out `val_compositions=`."
        )
    return [each.pair for each in chosen]


def hold_out_for_validation(splits: Splits, pairs: list[str], also: Container[str] = ()) -> None:
    """Move to val each training image that has an item of one of the pairs, or an id in `also`."""
    splits.val_holdout = holdout = Holdout(pairs, splits.holdout.synonyms)
    training, splits.images["train"] = splits.images["train"], []
    for image in training:
        has_one = any(map(holdout.match, pairs_of([image])))
        splits.images["val" if has_one or image.media.id in also else "train"].append(image)
    # An exported split has moved them already, and must give the same shards.
    splits.images["val"].sort(key=lambda image: image.media.id)
    splits.seen = set(map(lemmas_of, splits.pairs("train")))
