"""Download models ahead of a build. Finding a model fetches it."""

from collections.abc import Callable, Iterator
from functools import partial

from primprep.engine.backend import Backend
from primprep.language import find_parser, find_tagger
from primprep.scoring import find_scorer
from primprep.settings import ModelsSettings
from primprep.vision import find_features_model, find_region_extractor
from primschema._shared.suggestions import suggestion
from primschema.errors import PrimError
from primschema.manifest import ModelRecord

_find_scorer = partial(find_scorer, precision="fp32")
_FINDERS: dict[str, Callable[[str], Backend[object] | None]] = {
    **dict.fromkeys(("builtin", "nltk", "spacy", "stanza"), find_tagger),
    **dict.fromkeys(("clip", "detectron2", "timm"), find_region_extractor),
    "tcl": lambda spec: _find_scorer(spec).backend,
}


def fetch_models(settings: ModelsSettings) -> list[ModelRecord]:
    backends = map(_find_by_name, settings.names) if settings.names else _of_a_build(settings)
    return list({each.record.name: each.record for each in backends if each}.values())


def _find_by_name(spec: str) -> Backend[object] | None:
    kind = spec.partition(":")[0]
    if kind not in _FINDERS:
        raise PrimError(
            f"There is no model {spec}.{suggestion(kind, _FINDERS)} A name starts with one of "
            f"{', '.join(_FINDERS)}, as it does in `parser=`, `regions=` or `scorer=`."
        )
    return _FINDERS[kind](spec)


def _of_a_build(settings: ModelsSettings) -> Iterator[Backend[object] | None]:
    yield find_parser(settings.parser)
    yield find_tagger(settings.tagger)
    if settings.features_model:
        yield find_features_model(settings.features_model, "fp32")
    elif settings.regions != "none":
        yield find_region_extractor(settings.regions, weights=settings.region_weights)
    yield _find_scorer(settings.scorer or settings.features_model or "clip").backend
