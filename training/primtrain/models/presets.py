"""Each model's settings: small ones that a CPU can train, and the papers'."""

from typing import Any, NamedTuple

from primtrain.objectives import PAPER_WEIGHTS

Values = dict[str, Any]


class Preset(NamedTuple):
    home: str
    task: str
    default: Values
    """It names every setting that only some models have, if this one does."""
    paper: Values
    """Over the default."""

    def values(self, profile: str) -> Values:
        return self.default | (self.paper if profile == "paper" else {})


def _effect_weights(task: str) -> Values:
    return {f"{term}_weight": weight for term, weight in PAPER_WEIGHTS[task]._asdict().items()}


_BERT = {"width": 128, "depth": 2, "heads": 4, "dropout": 0.1}
_BERT |= {"max_tokens": 64, "max_regions": 100}
_MASKED_WORDS: Values = _BERT | {
    "visual_input": "all",
    "batch_size": 64,
    "learning_rate": 1e-3,
    "weight_decay": 0.01,
    "clip_norm": 1.0,
}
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
}

_GROUNDING: Values = _effect_weights("tvg") | {
    "width": 32,
    "word_dim": 64,
    "lstm_layers": 1,
    "kernel": 3,
    "dropout": 0.0,
    "initialisation": "balanced",
    "glove": None,
    "batch_size": 32,
    "learning_rate": 3e-3,
    "weight_decay": 0.01,
    "clip_norm": 10.0,
}
_PAPER_GROUNDING: Values = {
    "width": 512,
    "word_dim": 300,
    "initialisation": "published",
    "epochs": 100,
    "learning_rate": 1e-4,
    "weight_decay": 0.0,
    "schedule": "constant",
    "patience": 0,
}

MODELS = {
    "vlbert": Preset("primtrain.models.vlbert:VLBert", "compositions", _MASKED_WORDS, _METAVL),
    "lxmert": Preset(
        "primtrain.models.lxmert:Lxmert",
        "compositions",
        _MASKED_WORDS | {"vision_depth": 1, "cross_depth": 2},
        _METAVL | {"depth": 9, "vision_depth": 5, "cross_depth": 5},
    ),
    "2d-tan": Preset(
        "primtrain.models.tan.single_scale:Tan",
        "tvg",
        _GROUNDING | {"depth": 2, "clips": 8, "anchors": 8, "moment_features": "pool"},
        _PAPER_GROUNDING | {"depth": 8, "kernel": 5, "clips": 16, "anchors": 16, "lstm_layers": 3},
    ),
    "ms-2d-tan": Preset(
        "primtrain.models.tan.multi_scale:MultiScaleTan",
        "tvg",
        _GROUNDING | {"depth": 1, "clips": 32, "anchors": 8},
        _PAPER_GROUNDING
        | {"kernel": 17, "clips": 64, "anchors": 16, "lstm_layers": 2, "dropout": 0.2},
    ),
    "glt": Preset(
        "primtrain.models.glt.model:GLT",
        "vqa",
        _effect_weights("vqa")
        | {"width": 48, "lstm_layers": 0, "dropout": 0.0, "max_tokens": 30, "max_answers": 3129}
        | {"batch_size": 64, "learning_rate": 4e-3, "weight_decay": 0.075, "clip_norm": 0.6},
        {"width": 400, "lstm_layers": 1, "dropout": 0.25}
        | {"epochs": 40, "batch_size": 32, "learning_rate": 5e-4, "schedule": "constant"},
    ),
}

DEFAULT_MODELS = {"compositions": "vlbert", "tvg": "2d-tan", "vqa": "glt"}


def preset_of(model: str, task: str) -> Preset:
    """A user's own model is trained as its task's default one is."""
    return MODELS.get(model, MODELS[DEFAULT_MODELS[task]])
