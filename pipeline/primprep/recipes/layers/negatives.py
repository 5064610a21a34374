"""A layer of hard negatives, for each caption or query."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa

from primprep.engine.cluster import Cluster
from primprep.engine.gc_tuning import rare_collections
from primprep.engine.results import Results, read_batches
from primprep.negatives.balance import mark_evaluation
from primprep.negatives.masked_model import find_filler
from primprep.negatives.writer import TAG_EFFECTS, Request, Restrictions, TrueText
from primprep.recipes.layers.job import LayerJob
from primprep.recipes.layers.maker import LayerMaker
from primprep.settings import LayerSettings
from primprep.sources.corpus import Media
from primprep.stages.negatives import count_uses, negatives_stage, rules_record, usage_stage
from primschema import Dataset, PrimError
from primschema._shared.text import counted
from primschema.layers.writer import write_negatives
from primschema.manifest import LayerRecord
from primschema.negatives import KINDS, BlindBaselines
from primschema.negatives.reader import flattened
from primschema.negatives.totals import NegativeTotals
from primschema.tables import NEGATIVES

Texts = dict[str, dict[str, str]]
"""By media id, and then by text id."""

# Outside training, there must be enough negatives to choose a balanced set from.
_CANDIDATES = 8
_FEW_TEXTS = 0.5
# With this many choices, the margin of error is 10 points.
_FEW_FOR_EVALUATION = 100


class Negatives(LayerMaker):
    kinds = ("negatives",)
    usual_name = "negatives"

    def __init__(self, settings: LayerSettings, cluster: Cluster) -> None:
        super().__init__(settings, cluster)
        self.filler = find_filler(settings.filler)

    @rare_collections()
    def make(self, job: LayerJob) -> LayerRecord:
        dataset, settings = job.dataset, self.settings
        texts = _texts_of(dataset)
        restrictions = _restrictions(dataset)
        training = [list(own.values()) for _, own in sorted(texts["train"].items())]
        uses = job.engine.run(usage_stage(restrictions.no_new_compositions), training)
        counts = count_uses(map(uses.address, training))

        records = job.source.records()
        said = _all_that_is_said(texts, records or [])
        requests = {split: dict(self._requests(dataset, split, texts, said)) for split in texts}
        in_order = (each for split in requests.values() for _, each in sorted(split.items()))
        results = job.engine.run(negatives_stage(counts, restrictions, self.filler), in_order)

        baselines = BlindBaselines(text for own in training for text in own)
        parts, statistics = [], {}
        for split in dataset.splits:
            shards = [shard for shard in job.stored.shards if shard.split == split]
            tables = [
                _table(list(shard.media_ids.values()), texts[split], requests[split], results)
                for shard in shards
            ]
            table = pa.concat_tables([NEGATIVES.empty_table(), *tables])
            if split != "train":
                table = mark_evaluation(
                    table, baselines, settings.evaluation_size, settings.per_kind, settings.seed
                )
            statistics[split], done = _statistics(table), 0
            for shard, count in zip(shards, map(len, tables), strict=True):
                part, done = table.slice(done, count), done + count
                parts.append(write_negatives(job.folder, self.name, split, shard.number, part))

        job.files.warnings += self._warnings(
            statistics, has_unread_boxes=records is None and _has_boxes(job)
        )
        return job.describe(
            parts,
            len(job.stored.records),
            kind="negatives",
            settings={
                "per_kind": settings.per_kind,
                "evaluation_size": settings.evaluation_size,
                "seed": settings.seed,
                "read_source": records is not None,
            },
            models={"rules": rules_record()}
            | ({"filler": self.filler.record} if self.filler else {}),
            statistics=statistics,
        )

    def _requests(
        self, dataset: Dataset, split: str, texts: Mapping[str, Texts], said: Mapping[str, set[str]]
    ) -> Iterator[tuple[str, Request]]:
        stored, settings = _stored_words(dataset, split), self.settings
        count = settings.per_kind if split == "train" else max(settings.per_kind, _CANDIDATES)
        for media_id, own in texts[split].items():
            true = [stored.get((media_id, id_)) or TrueText(text) for id_, text in own.items()]
            others = sorted(said[media_id].difference(own.values()))
            yield media_id, Request(media_id, split, true, others, count, settings.seed)

    def _warnings(self, statistics: Mapping[str, Any], has_unread_boxes: bool) -> Iterator[str]:
        if has_unread_boxes:
            yield (
                "It was made without the corpus's boxes, so a negative may name an object that "
                "only a box shows. To use them, name the corpus with `--source`."
            )
        totals = NegativeTotals.of(statistics.values())
        if totals.without > _FEW_TEXTS * totals.texts:
            remedy = "" if self.filler else " `--filler mlm` may find more."
            yield f"{totals.without:,} of its {totals.texts:,} texts allow no negative.{remedy}"
        if totals.evaluation < _FEW_FOR_EVALUATION:
            yield (
                f"It has only {counted(totals.evaluation, 'negative')} for evaluation, too few to "
                "tell models apart. A balanced set needs more texts outside train."
            )


def _has_boxes(job: LayerJob) -> bool:
    boxes = job.dataset.manifest.counts.get("box")
    return bool(boxes and boxes.kept)


def _texts_of(dataset: Dataset) -> dict[str, Texts]:
    if "answers" in dataset.schema.names:
        raise PrimError("Negatives are for captions and queries. A question is not true or false.")
    if not dataset.sizes.get("train"):
        raise PrimError(
            f"{dataset.root} has no training texts, from which to learn what is plausible."
        )
    return {
        split: {
            row["media_id"]: {each["text_id"]: each["text"] for each in row["texts"]}
            for row in dataset.media(split).select(["media_id", "texts"]).to_pylist()
        }
        for split in dataset.splits
    }


def _all_that_is_said(texts: Mapping[str, Texts], records: list[Media]) -> dict[str, set[str]]:
    """Each image's or video's texts. The source adds its boxes' names, and the texts left out."""
    said: defaultdict[str, set[str]] = defaultdict(set)
    for split in texts.values():
        for media_id, own in split.items():
            said[media_id].update(own.values())
    for record in records:
        said[record.id].update(text.text for text in record.texts)
        said[record.id].update(" ".join(names) for names in record.boxes.names if names)
    return said


def _restrictions(dataset: Dataset) -> Restrictions:
    settings: Any = dataset.manifest.settings
    is_grounding = dataset.manifest.task == "tvg"
    return Restrictions(
        synonyms=settings.get("synonym_lists", {}),
        test_pairs=settings.get("heldout_pairs", {}),
        val_pairs={} if is_grounding else settings.get("val_pairs", {}),
        cautious=settings.get("cautious", False),
        no_new_compositions=is_grounding,
    )


def _stored_words(dataset: Dataset, split: str) -> dict[tuple[str, str], TrueText]:
    """What the items say of each text's words, by media id and text id."""
    wanted = ["media_id", "text_id", "text", "char_starts", "xpos", "word_effects"]
    wanted += ["modifier_index", "noun_index", "novelty"]
    items = dataset.items(split, [name for name in wanted if name in dataset.schema.names])
    texts: dict[tuple[str, str], Any] = {}
    for batch in items.to_batches(10_000):
        for item in batch.to_pylist():
            key, starts = (item["media_id"], item["text_id"]), item["char_starts"] or []
            if key not in texts:
                effects = item.get("word_effects") or TAG_EFFECTS.of(item["xpos"] or [])
                texts[key] = TrueText(item["text"], list(zip(starts, effects, strict=True)), [])
            if dataset.manifest.task == "compositions":
                places = item["modifier_index"], item["noun_index"]
                texts[key].novelties.extend((starts[place], item["novelty"]) for place in places)
    return texts


def _table(
    media_ids: list[str], texts: Texts, requests: Mapping[str, Request], results: Results[Request]
) -> pa.Table:
    addresses = [results.address(requests[media_id]) for media_id in media_ids]
    found = pa.concat_tables(read_batches(addresses, "negatives"))["negatives"]
    rows = [(id_, *each) for id_ in media_ids for each in texts[id_].items()]
    columns = [*map(list, zip(*rows, strict=True)), found.combine_chunks().flatten()]
    return pa.Table.from_arrays(columns, schema=NEGATIVES)


def _statistics(texts: pa.Table) -> dict[str, Any]:
    negatives = flattened(texts)

    def by_kind(rows: pa.Table) -> dict[str, int]:
        counts = Counter(rows["kind"].to_pylist())
        return {kind: counts[kind] for kind in KINDS}

    return {
        "texts": len(texts),
        "without": texts["negatives"].combine_chunks().value_lengths().to_pylist().count(0),
        "kinds": by_kind(negatives),
        "evaluation": by_kind(negatives.filter(negatives["evaluation"])),
    }
