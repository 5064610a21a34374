"""Collect queries from a table. A row holds one query, or all the queries of one video."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from primprep.engine.ledger import Ledger
from primprep.sources.corpus import Corpus, Media, as_number
from primprep.sources.labelled import LabelledCollector, as_duration
from primprep.sources.line_reader import LabelledLineReader, Line
from primprep.sources.tvg.frame_times import counts_frames, in_seconds
from primschema._shared.console import warn
from primschema._shared.table_files import Columns

Record = Mapping[str, Any]
"""A row's values under the names of `COLUMNS`, without nulls."""

COLUMNS = Columns(
    {
        "id": ("query_id", "qid", "id"),
        "media_id": ("video_id", "vid", "media_id", "video_name"),
        "video": ("video", "file_name"),
        "query": ("query", "sentence", "text"),
        "queries": ("sentences", "queries"),
        "start": ("start", "start_time"),
        "end": ("end", "end_time"),
        "moment": ("moment", "timestamp"),
        "moments": ("relevant_windows", "timestamps", "moments", "true_moments"),
        "duration": (
            *("duration", "video_duration", "vid_duration", "video_length"),
            *("duration_seconds", "duration_second", "duration_sec", "duration_s"),
        ),
        "fps": ("fps", "frame_rate"),
        "frames": ("num_frames", "n_frames", "total_frames", "frame_count"),
    },
    required=[["query", "queries"], ["media_id", "video"], ["start", "moment", "moments"]],
    lists=("queries", "moment", "moments"),
    ids=("id", "media_id"),
    numbers=("start", "end", "duration", "fps"),
    key="media_id",
)


class QueryCollector(LabelledCollector):
    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        self.has_video_records = False
        self._frame_rates: dict[str, float] = {}
        self._timed_by_frames: set[str] = set()

    def add_video(
        self,
        media: Media | None,
        where: str,
        split: str,
        record: Record,
        extra: dict[str, Any] | None = None,
    ) -> None:
        """Add a record as in ActivityNet Captions, with parallel lists of queries and moments."""
        self.has_video_records = True
        queries, moments = record.get("queries"), record.get("moments")
        if not isinstance(queries, list) or not isinstance(moments, list):
            self.bad_text(where, 'it needs the lists "sentences" and "timestamps"')
            return
        try:
            duration = self.duration(media, record)
            if len(queries) != len(moments):
                raise ValueError(f"{len(queries)} sentences, but {len(moments)} timestamps")
        except ValueError as fault:
            for number in range(1, max(len(queries), len(moments)) + 1):
                self.bad_text(f"{where} query {number}", str(fault))
            return
        if media and duration:
            if "duration" not in record:
                self._timed_by_frames.add(media.id)
            media.duration = media.duration or duration
            if duration != media.duration:
                reason = f"kept the duration {media.duration} s, where {split} gives {duration} s"
                self.ledger.repair("media", media.id, reason)
        for number, (query, times) in enumerate(zip(queries, moments, strict=True), start=1):
            self.add_query(media, f"{where} query {number}", split, query, times, extra=extra)

    def duration(self, media: Media | None, record: Record) -> float | None:
        """The seconds that a record gives, or that its frames last. Its frame rate is noted."""
        rate = as_number(record.get("fps"))
        has_rate = 0 < rate < math.inf
        if media and has_rate:
            self._frame_rates.setdefault(media.id, rate)
        if "duration" in record or not (has_rate and "frames" in record):
            return as_duration(record.get("duration"))
        return as_duration(as_number(record["frames"]) / rate)

    def corpus(self, name: str, credit: str, roles: Mapping[str, str]) -> Corpus:
        corpus = super().corpus(name, credit, roles)
        rated = [video for video in corpus.media if video.id in self._frame_rates]
        if rated and counts_frames(rated, all(each.id in self._timed_by_frames for each in rated)):
            videos = in_seconds(corpus.media, self._frame_rates, self.ledger)
            return replace(corpus, media=list(videos))
        return corpus


class QueryReader(LabelledLineReader):
    COLUMNS = COLUMNS
    collector: QueryCollector

    def __init__(self, ledger: Ledger) -> None:
        super().__init__(QueryCollector(ledger))
        self._has_warned = False

    def add(self, line: Line) -> None:
        record, media = line.record, self.media(line, "video")
        if "queries" in record and "query" not in record:
            media.file = media.file or record.get("video") or None
            where = f"{line.where} (video {media.id})"
            self.collector.add_video(media, where, line.split, record, line.extra)
        else:
            self._add_query(media, line)

    def _add_query(self, media: Media, line: Line) -> None:
        record = line.record
        file, duration = record.get("video") or None, self.collector.duration(media, record)
        if any(
            new and old and new != old
            for new, old in [(file, media.file), (duration, media.duration)]
        ):
            raise ValueError(f"video {media.id} has another file or duration on an earlier line")
        media.file, media.duration = media.file or file, media.duration or duration
        self.collector.add_query(
            media,
            line.where,
            line.split,
            record.get("query"),
            self._times(line),
            raw_id=record.get("id"),
            extra=line.extra,
        )

    def _times(self, line: Line) -> object:
        record = line.record
        has_edges = record.keys() & {"start", "end"}
        if "moment" in record and has_edges:
            raise ValueError('it has both "moment" and "start" or "end"')
        if "moment" not in record and not has_edges:
            return record.get("moments")
        times = record.get("moment", [record.get("start"), record.get("end")])
        if record.get("moments", times) not in (times, [times]) and not self._has_warned:
            self._has_warned = True
            warn(
                f"{line.where} has both one moment, which is read, and a list of moments. To read "
                "the lists, remove the other columns."
            )
        return times
