"""The paper's count of each held-out pair, to compare with a build's.

Table 3 of the MetaVL paper, "A Meta-transfer Learning framework for Visually Grounded
Compositional Concept Learning".
"""

from primprep.engine.ledger import MISSING
from primschema import Manifest

Counts = dict[str, dict[str, tuple[int, int]]]
"""By pair and by the corpus's own split: images and captions."""

# COCO train and val (the paper's test); Flickr train, val and test. For COCO's white boat the
# paper prints fewer captions than images.
_ROWS = {
    "black bird": ((205, 323), (122, 190), (17, 24), (0, 0), (2, 3)),
    "small dog": ((681, 1067), (316, 481), (360, 612), (11, 12), (17, 33)),
    "white boat": ((373, 261), (196, 134), (69, 85), (0, 0), (3, 8)),
    "big truck": ((417, 601), (191, 288), (28, 38), (0, 0), (1, 1)),
    "eat horse": ((212, 378), (106, 187), (2, 2), (0, 0), (0, 0)),
    "stand child": ((1288, 1556), (577, 741), (1048, 1475), (38, 57), (26, 36)),
    "white horse": ((264, 500), (151, 300), (51, 100), (3, 4), (4, 8)),
    "big cat": ((184, 216), (103, 108), (0, 0), (0, 0), (1, 1)),
    "blue bus": ((276, 506), (143, 243), (11, 16), (0, 0), (0, 0)),
    "small table": ((261, 296), (134, 154), (48, 54), (1, 1), (1, 1)),
    "hold child": ((1328, 1860), (664, 992), (835, 1289), (27, 37), (35, 60)),
    "stand bird": ((532, 831), (260, 406), (13, 24), (0, 0), (0, 0)),
    "brown dog": ((613, 878), (291, 430), (934, 1838), (31, 61), (29, 58)),
    "small cat": ((252, 325), (149, 183), (2, 3), (0, 0), (0, 0)),
    "white truck": ((262, 420), (121, 175), (35, 42), (2, 2), (2, 2)),
    "big plane": ((967, 1345), (357, 494), (5, 5), (0, 0), (0, 0)),
    "ride woman": ((595, 674), (300, 330), (266, 537), (8, 17), (9, 23)),
    "fly bird": ((245, 526), (132, 283), (29, 53), (0, 0), (0, 0)),
    "black cat": ((840, 1760), (448, 940), (15, 27), (0, 0), (1, 1)),
    "big bird": ((215, 291), (123, 169), (24, 34), (0, 0), (0, 0)),
    "red bus": ((566, 1212), (232, 474), (11, 20), (0, 0), (1, 1)),
    "small plane": ((481, 833), (158, 279), (13, 20), (0, 0), (0, 0)),
    "eat man": ((555, 698), (250, 314), (153, 272), (4, 5), (5, 10)),
    "lie woman": ((301, 388), (144, 194), (145, 278), (1, 2), (4, 8)),
}

TABLE_3: dict[str, Counts] = {
    "coco2014": {pair: {"train": row[0], "val": row[1]} for pair, row in _ROWS.items()},
    "flickr30k-entities": {
        pair: {"train": row[2], "val": row[3], "test": row[4]} for pair, row in _ROWS.items()
    },
}
_IMAGES = {"coco2014": 123_287, "flickr30k-entities": 31_783}


def paper_counts(manifest: Manifest) -> Counts:
    """The paper's counts, if the dataset was built from the whole of one of the paper's corpora."""
    whole, tally = _IMAGES.get(manifest.corpus), manifest.counts.get("media")
    if not whole or not tally:
        return {}
    parsed = tally.read - tally.dropped - tally.excluded_by_reason.get(MISSING, 0)
    return TABLE_3[manifest.corpus] if abs(parsed - whole) <= whole / 100 else {}
