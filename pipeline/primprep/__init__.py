"""Prepare datasets for compositional generalisation. Only the names in `__all__` are public."""

from typing import TYPE_CHECKING

from primschema._shared.lazy import lazy_names

if TYPE_CHECKING:
    from primprep.api import (
        audit_dataset,
        build_compositions,
        build_effects,
        diagnose,
        export_split,
        extract_pairs,
        fetch_models,
        inspect_dataset,
        list_cache,
        prune_cache,
        redraw_episodes,
        suggest_pairs,
        verify_dataset,
        write_report,
        write_sample,
    )

__all__ = [
    "audit_dataset",
    "build_compositions",
    "build_effects",
    "diagnose",
    "export_split",
    "extract_pairs",
    "fetch_models",
    "inspect_dataset",
    "list_cache",
    "prune_cache",
    "redraw_episodes",
    "suggest_pairs",
    "verify_dataset",
    "write_report",
    "write_sample",
]

__getattr__, __dir__ = lazy_names(__name__, {"api": __all__})
