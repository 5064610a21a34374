"""Signs that an image shows a pair, beyond the parsed pairs of the captions that it keeps."""

from dataclasses import dataclass
from itertools import chain

from primprep.language.closeness import CloseWords
from primprep.splits.compositions import HELD_OUT, ParsedImage
from primprep.splits.holdout import Holdout

_CLOSE = "held-out words close together"


@dataclass(frozen=True)
class Evidence:
    images: list[ParsedImage]
    lost: list[ParsedImage]
    """Images with the captions that were filtered out or dropped. Those still describe them."""
    cautious: bool

    def against(self, holdout: Holdout) -> dict[str, str]:
        """The ids of the images that must stay out of training, each with the reason."""
        reasons = {}
        if self.cautious:
            close = CloseWords(holdout.lemmas)
            for media, _ in chain(self.images, self.lost):
                if close.any_in(text.text for text in media.texts):
                    reasons[media.id] = _CLOSE
        for media, captions in self.lost:
            # Only `heldout` has the pairs with a mistagged noun, and only for the test's pairs.
            found = (
                name
                for caption in captions
                for names in (caption.heldout, *map(holdout.match, caption.pairs))
                for name in names
            )
            if not holdout.lemmas.keys().isdisjoint(found):
                reasons[media.id] = HELD_OUT
        return reasons
