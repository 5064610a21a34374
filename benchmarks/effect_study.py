"""Which inputs and effect losses help grounding, on validation data only, for docs/results.md.

python benchmarks/effect_study.py FOLDER CHARADES_CG CLIP_FEATURES GLOVE

One build has few validation compositions. So each seed has a build of its own, and the table pools
them, which `primtrain sweep` does not do. The builds and runs in FOLDER are reused.
"""

import sys
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import pyarrow as pa

import primprep
from primtrain.evaluation.bootstrap import Bootstrap
from primtrain.evaluation.results import ItemScores
from primtrain.evaluation.sensitivity import sensitivity_test
from primtrain.runs.experiment import Experiment
from primtrain.runs.rescoring import _LoadedRun
from primtrain.settings import RunSettings, SavedRunSettings

SEEDS = (0, 1, 2)
COLUMNS = (("val_composition", "R1@0.5"), ("val_composition", "mIoU"), ("val", "mIoU"))

BASELINE: dict[str, Any] = {"method": "baseline"}
PAPER: dict[str, Any] = {"method": "effects", "ssl_weight": 20, "contrastive_weight": 0.1}
LIGHT = PAPER | {"ssl_weight": 2, "contrastive_weight": 0}


def variants(glove: str) -> dict[str, dict[str, Any]]:
    """The first is the reference."""
    no_similarity = {"similarity": False}
    return {
        "baseline": BASELINE,
        "baseline, no similarity": BASELINE | no_similarity,
        "baseline, 2D-TAN": BASELINE | {"model": "2d-tan"},
        "baseline, GloVe": BASELINE | {"glove": glove},
        "baseline, MiniLM": BASELINE | {"word_model": "sentence-transformers/all-MiniLM-L6-v2"},
        "baseline, 18 epochs": BASELINE | {"epochs": 18},
        "paper's weights": PAPER,
        "paper's weights, no contrastive loss": PAPER | {"contrastive_weight": 0},
        "light weights": LIGHT,
        "light weights and the contrastive loss": LIGHT | {"contrastive_weight": 0.1},
        "paper's weights, warm-up": PAPER | {"effect_warmup": 0.5},
        "paper's weights, 18 epochs": PAPER | {"epochs": 18},
        "paper's weights, official": PAPER | {"effect_variant": "official"},
        "paper's weights, replace": PAPER | {"effect_variant": "replace"},
        "paper's weights, unknown words masked": PAPER | {"unknown_words": "mask"},
        "paper's weights, no similarity": PAPER | no_similarity,
        "paper's weights, no similarity, random": PAPER | no_similarity | {"scorer": "random"},
    }


def main(folder: Path, source: str, features: str, glove: str) -> None:
    def train(seed: int, scorer: str = "clip", **settings: Any) -> Path:
        dataset = folder / f"{scorer}-seed{seed}"
        if not dataset.exists():
            primprep.build_effects(
                task="tvg",
                source=source,
                features=features,
                features_model="clip",
                scorer=scorer,
                skip_missing=True,
                val_compositions=True,
                seed=seed,
                workers=1,
                out=dataset,
            )
        chosen = RunSettings(dataset, seed=seed, **settings)
        key = Experiment(chosen).record.replicate_key()
        chosen = chosen.model_copy(update={"out": (run := folder / "runs" / key)})
        if not (run / "metrics.json").exists():
            Experiment(chosen, validation_only=True).run()
        return run

    print(
        "| |", " | ".join(f"`{split}` {name} | Change" for split, name in COLUMNS), "| Unchanged |"
    )
    print("|---" * (2 + 2 * len(COLUMNS)) + "|")
    reference = None
    for label, settings in variants(glove).items():
        paths = [train(seed, **settings) for seed in SEEDS]
        runs = [ItemScores.read(path).tables for path in paths]
        unchanged = fmean(map(_unchanged_share, paths))
        pooled = {split: pa.concat_tables(run[split] for run in runs) for split, _ in COLUMNS}
        reference = reference or pooled
        cells = (_cells(pooled[split], reference[split], name) for split, name in COLUMNS)
        print(f"| {label} |", " | ".join(cells), f"| {unchanged:.0%} |", flush=True)


def _unchanged_share(run: Path) -> float:
    """The sensitivity test at a kappa of 0.5. `evaluate` would score the test splits too."""
    loaded = _LoadedRun(SavedRunSettings(run))
    predict = partial(loaded.predictor.predict, loaded.model, label="replacing words")
    rows = sensitivity_test(loaded.benchmark, predict, "val_composition", [0.5])
    return float(rows[-1]["unchanged_share"])


def _cells(scores: pa.Table, reference: pa.Table, name: str) -> str:
    assert scores["item_id"] == reference["item_id"]
    own = scores[name].to_numpy()
    change = Bootstrap.of(scores).mean("change", own - reference[name].to_numpy())
    return "{:.1f} | {change:+.1f} [{change_low:.1f}, {change_high:.1f}]".format(
        own.mean(), **change
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
