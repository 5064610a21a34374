"""The built-in models, each with small settings that a CPU can train and with its paper's."""

from primschema import PrimError
from primtrain.models.config import ModelConfig
from primtrain.models.glt.model import GLT
from primtrain.models.lxmert import Lxmert
from primtrain.models.preset import Preset, Values
from primtrain.models.span_conv import SpanConv
from primtrain.models.tan.multi_scale import MultiScaleTan
from primtrain.models.tan.single_scale import Tan
from primtrain.models.vlbert import VLBert


def _check_heads(config: ModelConfig) -> None:
    if config.width % config.heads:
        raise PrimError(f"`width={config.width}` is not a multiple of `heads={config.heads}`.")


def _check_bilstm(config: ModelConfig) -> None:
    if config.lstm_layers and config.width % 2:
        raise PrimError(f"`width={config.width}` is odd, but a BiLSTM needs half of it each way.")


def _check_kernel(config: ModelConfig) -> None:
    if not config.kernel % 2:
        raise PrimError(f"`kernel=` is {config.kernel}, but must be odd.")


def _check_grounding(config: ModelConfig) -> None:
    clips, anchors = config.clips, config.anchors
    if not config.lstm_layers:
        raise PrimError("`lstm_layers=` is 0, but a grounding model needs one.")
    _check_kernel(config)
    if anchors != clips and (anchors % 2 or clips % anchors or (clips // anchors).bit_count() != 1):
        raise PrimError(
            f"`anchors={anchors}` must equal `clips={clips}`, or be even and a half, a quarter, "
            "... of it."
        )


_BERT = {"width": 128, "depth": 2, "heads": 4, "dropout": 0.1}
_BERT |= {"max_tokens": 64, "max_regions": 100}
_MASKED_WORDS: Values = _BERT | {
    "visual_input": "all",
    "batch_size": 64,
    "learning_rate": 1e-3,
    "weight_decay": 0.01,
    "clip_norm": 1.0,
    "correction": False,
    "discount": None,
    "phrase_weight": None,
}
_BUILT_IN_BERT: Values = _MASKED_WORDS | {"text_encoder": None, "correction": True}
_METAVL: Values = {
    "width": 384,
    "depth": 6,
    "heads": 6,
    "epochs": 15,
    "batch_size": 128,
    "learning_rate": 1e-4,
    "schedule": "constant",
    "meta_batch_size": 8,
    "meta_learning_rate": 5e-5,
    "inner_learning_rate": 5e-5,
    "correction": False,
}
PLAIN_BERT = Preset(VLBert, _MASKED_WORDS, _METAVL)
"""A user's own model for compositions is trained as this is."""

# In small models the effect losses do nothing or do harm: see docs/results.md.
_WITHOUT_EFFECTS: Values = {"method": "baseline", "unknown_words": "skip"}
_AS_LI_ET_AL: Values = {"method": "effects", "unknown_words": "mask"}

_GROUNDING: Values = _WITHOUT_EFFECTS | {
    "width": 32,
    "word_dim": 64,
    "kernel": 3,
    "dropout": 0.0,
    "similarity": False,
    "glove": None,
    "word_model": None,
    "batch_size": 32,
    "learning_rate": 3e-3,
    "weight_decay": 0.01,
    "clip_norm": 10.0,
}
_TAN = _GROUNDING | {"lstm_layers": 1, "initialisation": "balanced"}
_PAPER_GROUNDING: Values = _AS_LI_ET_AL | {
    "width": 512,
    "word_dim": 300,
    "initialisation": "published",
    "epochs": 100,
    "learning_rate": 1e-4,
    "weight_decay": 0.0,
    "schedule": "constant",
    "patience": 0,
}

PRESETS = {
    "vlbert": Preset(
        VLBert,
        _BUILT_IN_BERT | {"depth": 1, "neighbours": 3, "batch_size": 128, "learning_rate": 4e-3},
        _METAVL | {"neighbours": 0},
        [_check_heads],
    ),
    "lxmert": Preset(
        Lxmert,
        _BUILT_IN_BERT | {"vision_depth": 1, "cross_depth": 2},
        _METAVL | {"depth": 9, "vision_depth": 5, "cross_depth": 5},
        [_check_heads],
    ),
    "2d-tan": Preset(
        Tan,
        _TAN | {"depth": 2, "clips": 8, "anchors": 8, "moment_features": "pool"},
        _PAPER_GROUNDING | {"depth": 8, "kernel": 5, "clips": 16, "anchors": 16, "lstm_layers": 3},
        [_check_grounding],
    ),
    "ms-2d-tan": Preset(
        MultiScaleTan,
        _TAN | {"depth": 1, "clips": 32, "anchors": 8},
        _PAPER_GROUNDING
        | {"kernel": 17, "clips": 64, "anchors": 16, "lstm_layers": 2, "dropout": 0.2},
        [_check_bilstm, _check_grounding],
    ),
    "span-conv": Preset(
        SpanConv,
        _GROUNDING
        | {"width": 64, "depth": 2, "clips": 16, "dropout": 0.1, "similarity": True}
        | {"epochs": 6},
        _AS_LI_ET_AL,
        [_check_kernel],
    ),
    "glt": Preset(
        GLT,
        {"width": 48, "lstm_layers": 0, "dropout": 0.0, "max_tokens": 30, "max_answers": 3129}
        | _WITHOUT_EFFECTS
        | {"batch_size": 64, "learning_rate": 4e-3, "weight_decay": 0.075, "clip_norm": 0.6},
        {"width": 400, "lstm_layers": 1, "dropout": 0.25}
        | _AS_LI_ET_AL
        | {"epochs": 40, "batch_size": 32, "learning_rate": 5e-4, "schedule": "constant"},
        [_check_bilstm],
    ),
}


def select_presets(*names: str) -> dict[str, Preset]:
    return {name: PRESETS[name] for name in names}
