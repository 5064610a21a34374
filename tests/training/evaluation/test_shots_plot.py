"""The study's plot shows the paper's measure."""

import pytest
from matplotlib.figure import Figure

from primtrain.evaluation.plots import _draw_panel


@pytest.mark.parametrize(("is_corrected", "points"), [(True, 25), (False, 50)])
def test_it_shows_the_accuracy_of_the_models_own_words(is_corrected, points):
    figures = {"items": 4, "accuracy": 0.5, "accuracy_change": 0.5}
    if is_corrected:
        figures |= {"uncorrected_accuracy": 0.25, "uncorrected_accuracy_change": 0.25}
    metrics, axes = {"test_novel": figures, "pretrained_test_novel": figures}, Figure().subplots()
    _draw_panel(axes, {("maml", 2): metrics}, "test_novel")
    assert list(axes.lines[0].get_ydata()) == [points]
    assert f"{points}.0%" in axes.get_title()
