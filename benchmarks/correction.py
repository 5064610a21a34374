"""Each part of the correction on a run's validation pairs, for docs/results.md.

python benchmarks/correction.py RUN
"""

import sys
from functools import cache

import pyarrow as pa

from primschema import Dataset
from primtrain import Run
from primtrain.evaluation.correction import Correction
from primtrain.loop.hardware import Hardware
from primtrain.runs.folder import RunFolder
from primtrain.tasks.compositions import CompositionTask
from primtrain.tasks.predictor import Predictor

ROWS = {
    "Neither": (0, 0),
    "The phrase score": (0, None),
    "The discount": (None, 0),
    "Both": (None, None),
}


def main(run: Run) -> None:
    task, config = CompositionTask(), RunFolder(run.path).read_finished().model
    benchmark, model = task.benchmark(Dataset(run.dataset)), run.load_model()
    predictor = Predictor(task, benchmark, config, Hardware.choose("cpu", 0))
    correction = Correction(benchmark, config.vocabulary, run.settings.get("phrases_sha256"))

    @cache
    def predict(group: str) -> pa.Table:
        return predictor.predict(model, benchmark.groups[group], f"scoring {group}")

    print(
        "| | `--discount` | `--phrase-weight` | Seen | Novel | Harmonic mean |\n" + "|---" * 6 + "|"
    )
    for name, fixed in ROWS.items():
        tried = correction.search(predict, *fixed)
        best, trial = max(tried.items(), key=lambda each: each[1].harmonic_mean)
        cells = [name, *map(str, best), *(f"{100 * share:.1f}" for share in trial)]
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main(Run(sys.argv[1]))
