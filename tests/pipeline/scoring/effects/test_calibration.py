import numpy as np
import pytest

from primprep.engine.arrays import unit_rows
from primprep.scoring.effects.calibration import REFERENCE_WORDS, calibrated

RED, BLUE, THING, TEXT = np.eye(4, dtype=np.float32)
REFERENCE = unit_rows([RED + TEXT, BLUE + TEXT, THING + TEXT, TEXT])


def test_values_worked_by_hand():
    regions, reference = unit_rows([RED, BLUE]), np.stack([RED, BLUE])
    # Each region's cosines with the reference are 1 and 0, so "red" stands at +1 and -1.
    assert calibrated(regions, RED[None], reference) == pytest.approx([1, -1])
    assert calibrated(regions, reference, reference) == pytest.approx([np.log(np.cosh(1))] * 2)


def test_a_word_that_is_close_to_every_region_does_not_choose_the_top_one():
    regions = unit_rows([RED + 3 * THING, BLUE + 4 * THING])
    words = unit_rows([RED + TEXT, THING + TEXT])
    assert (regions @ words.T).max(axis=1).argmax() == 1
    assert calibrated(regions, words, REFERENCE).argmax() == 0


def test_a_region_that_is_close_to_every_word_does_not_win():
    regions, words = unit_rows([RED, 9 * TEXT + BLUE]), unit_rows([RED + 2 * TEXT])
    assert (regions @ words.T).argmax() == 1
    assert calibrated(regions, words, REFERENCE).argmax() == 0


def test_one_region_equal_regions_and_rows_of_zeros():
    words = unit_rows([RED + TEXT])
    assert calibrated(RED[None], words, REFERENCE).tolist() == [0]
    assert calibrated(np.stack([RED, RED + 1e-7 * BLUE]), words, REFERENCE).tolist() == [0, 0]
    assert calibrated(np.stack([0 * RED, RED]), words, REFERENCE).argmax() == 1


def test_no_reference_word_counts_twice():
    assert len(set(REFERENCE_WORDS)) == len(REFERENCE_WORDS) > 100
