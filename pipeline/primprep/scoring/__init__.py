"""Scorers say how well each region or frame fits a text. A new model is a file and a line here."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from primprep.engine.backend import Backend
from primprep.parts.part import PartOrName, find_part, split_name
from primprep.scoring.protocols import PairScorer
from primprep.scoring.tcl import find_tcl
from primprep.scoring.user import SCORER, UserScorer
from primprep.vision.clip import find_clip
from primprep.vision.regions import DualEncoder
from primschema.errors import PrimError

# Each takes what follows the colon, and the precision.
_DUAL_ENCODERS: dict[str, Callable[[str, str], Backend[DualEncoder]]] = {"clip": find_clip}
_PAIR_SCORERS: dict[str, Callable[[str, str], Backend[PairScorer]]] = {"tcl": find_tcl}
_WITHOUT_A_MODEL = ("labels", "moment", "random")


class Scorer(NamedTuple):
    name: str
    encoder: Backend[DualEncoder] | None = None
    pair_scorer: Backend[PairScorer] | None = None

    @property
    def backend(self) -> Backend[object] | None:
        return self.encoder or self.pair_scorer

    @property
    def uses_labels(self) -> bool:
        """Scores that come from the labels must never be a model's input."""
        return self.name in ("labels", "moment")


def find_scorer(
    spec: PartOrName, precision: str, without_a_model: Sequence[str] = _WITHOUT_A_MODEL
) -> Scorer:
    """Find or fetch a scorer's weights, without loading them.

    `without_a_model` names the scorers that need no model and suit the task.
    """
    name, argument = split_name(spec)
    if name in _DUAL_ENCODERS:
        try:
            encoder = _DUAL_ENCODERS[name](argument, precision)
        except PrimError as error:
            raise type(error)(
                f"{error} `scorer='labels'` (regions) and `scorer='moment'` (frames) need no model."
            ) from error
        return Scorer(encoder.record.name, encoder=encoder)
    if name in _PAIR_SCORERS:
        pair_scorer = _PAIR_SCORERS[name](argument, precision)
        return Scorer(pair_scorer.record.name, pair_scorer=pair_scorer)
    if spec in without_a_model:
        return Scorer(name)
    choices = [*_DUAL_ENCODERS, *_PAIR_SCORERS, *without_a_model]
    if spec in _WITHOUT_A_MODEL:
        raise PrimError(
            f"`scorer={spec!r}` does not suit this build: choose {', '.join(choices)} or "
            "module:object."
        )
    part = find_part(spec, SCORER, choices)
    return Scorer(part.name, pair_scorer=part.backend(UserScorer))
