"""The TCL scorer, chosen as tcl:CHECKPOINT. Finding its files does not import torch."""

from functools import partial
from pathlib import Path

from primprep.engine.backend import Backend, library_versions
from primprep.precision import settle_precision
from primprep.scoring.protocols import PairScorer
from primschema._shared.pretrained.files import WeightsFile
from primschema._shared.pretrained.hub import hub_file
from primschema.errors import PrimError
from primschema.manifest import ModelRecord

# Part of the record, and so of the cache key. Raise it when the inputs or the score change.
SCORING_VERSION = 1

VOCABULARY_FILE = "vocab.txt"
VOCABULARY_REPOSITORY = "google-bert/bert-base-uncased"

_HOW_TO_GET_ONE = (
    "Download one from the links at https://github.com/uta-smile/TCL and pass "
    "`scorer='tcl:CHECKPOINT'`. Or pass `scorer='clip'`, or `scorer='moment'` if you have features "
    "but no videos."
)


def find_tcl(argument: str, precision: str) -> Backend[PairScorer]:
    """Digest the checkpoint at the path `argument`, and its vocabulary, without loading them."""
    if not argument:
        raise PrimError(f"`scorer='tcl'` needs a checkpoint. {_HOW_TO_GET_ONE}")
    path = Path(argument).expanduser()
    if not path.is_file():
        raise PrimError(f"`scorer='tcl:{argument}'`: there is no such file. {_HOW_TO_GET_ONE}")
    vocabulary, checkpoint = WeightsFile.at(_find_vocabulary(path)), WeightsFile.at(path)
    precision = settle_precision(precision, checkpoint.sha256)
    record = ModelRecord(
        name="tcl",
        weights_sha256=checkpoint.sha256,
        options={"vocabulary_sha256": vocabulary.sha256, "scoring_version": SCORING_VERSION},
        libraries=library_versions("pillow", "timm", "tokenizers", "torch"),
        precision=precision,
    )
    return Backend(record, partial(_load, checkpoint, vocabulary, precision), uses_gpu=True)


def _load(
    checkpoint: WeightsFile, vocabulary: WeightsFile, precision: str, device: str
) -> PairScorer:
    from primprep.scoring.tcl.checkpoint import load_tcl
    from primprep.scoring.tcl.scorer import TclScorer
    from primprep.scoring.tcl.text import QueryTokenizer

    network = load_tcl(checkpoint.verified_path())
    tokenizer = QueryTokenizer(
        vocabulary.verified_path(), network.sizes.vocabulary, network.sizes.text_positions
    )
    return TclScorer(network, tokenizer, device, precision)


def _find_vocabulary(checkpoint: Path) -> Path:
    if (beside := checkpoint.with_name(VOCABULARY_FILE)).is_file():
        return beside
    remedy = f"Copy its {VOCABULARY_FILE} to {beside}, or pass `scorer='moment'`."
    try:
        fetched = hub_file(VOCABULARY_REPOSITORY, VOCABULARY_FILE)
    except PrimError as error:
        raise PrimError(f"{error} {remedy}") from error
    if fetched is None:
        raise PrimError(f"Cannot fetch the vocabulary of {VOCABULARY_REPOSITORY}. {remedy}")
    return fetched
