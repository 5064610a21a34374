"""Propose pairs that a corpus could hold out. No image is opened."""

from typing import NamedTuple

from primprep.engine.gc_tuning import rare_collections
from primprep.engine.ledger import Ledger
from primprep.language import find_parser
from primprep.language.synonyms import load_synonyms
from primprep.recipes.base.engine import new_engine
from primprep.settings import SuggestSettings
from primprep.sources import read_corpus
from primprep.sources.corpus import ReadOptions, captions
from primprep.splits.compositions import assign_roles
from primprep.splits.pair_files import write_pair_file
from primprep.splits.pair_lists import BarePair, PairLists
from primprep.splits.suggestions import Limits, Suggestion, suggest_pairs
from primprep.stages.parse import parse_stage
from primschema._shared.console import warn
from primschema.errors import PrimError


class Proposal(NamedTuple):
    suggestions: list[Suggestion]
    train_images: int
    test_images: int
    removed_images: int


@rare_collections()
def propose_pairs(settings: SuggestSettings) -> Proposal:
    synonyms, parser = load_synonyms(settings.synonyms), find_parser(settings.parser)
    ledger = Ledger()
    options = ReadOptions(year=settings.year, boxes="skip", columns=settings.columns)
    corpus = read_corpus(settings.source, ledger, options)
    ledger.enforce_budget(settings.drop_budget)
    texts = captions(corpus.media)

    engine = new_engine(settings, uses_gpu=parser.uses_gpu)
    with engine.cluster:
        parsed = engine.run(parse_stage(parser), texts)
    pairs = PairLists(parsed, texts).where(lambda _: True)
    images: dict[str, list[list[BarePair]]] = {"train": [], "val": [], "test": []}
    roles = assign_roles(corpus.media, corpus.roles, settings.seed)
    for media, role in zip(corpus.media, roles, strict=True):
        images[role].append([pair for _ in media.texts for pair in next(pairs)])

    train, test = images["train"], images["test"]
    limits = Limits(
        settings.count, settings.min_test_images, settings.min_train_images, settings.max_removed
    )
    suggestions, removed = suggest_pairs(train, test, synonyms, limits)
    if not suggestions:
        raise PrimError(
            f"No pair can be held out of {settings.source}, with its {len(train):,} training and "
            f"{len(test):,} test images. Lower `min_test_images=` (now {limits.min_test_images}) "
            f"or `min_train_images=` ({limits.min_train_images}), or raise `max_removed=` "
            f"({limits.max_removed})."
        )
    if len(suggestions) < settings.count:
        warn(
            f"Only {len(suggestions)} pairs fit together. For more, lower `min_test_images=` or "
            "`min_train_images=`, or raise `max_removed=`."
        )
    if settings.out:
        write_pair_file(settings.out, [suggestion.pair for suggestion in suggestions])
    return Proposal(suggestions, len(train), len(test), removed)
