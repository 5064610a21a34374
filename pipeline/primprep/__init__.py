"""Prepare datasets for compositional generalisation. Only the names in `__all__` are public."""

from typing import TYPE_CHECKING

from primschema._shared.lazy import lazy_names

if TYPE_CHECKING:
    from primprep.api import (
        add_layer,
        audit_dataset,
        build_choices,
        build_compositions,
        build_dataset,
        build_effects,
        diagnose,
        export_dataset,
        export_split,
        extract_pairs,
        fetch_models,
        inspect_dataset,
        list_cache,
        prune_cache,
        redraw_episodes,
        remove_layer,
        suggest_pairs,
        verify_dataset,
        write_report,
        write_sample,
    )
    from primprep.language.tokens import Token
    from primprep.parts.kinds import (
        FeatureModel,
        Filter,
        Parser,
        Scorer,
        SourceReader,
        Stage,
        per_media,
    )
    from primprep.tasks import Task, register_task

__all__ = [
    "FeatureModel",
    "Filter",
    "Parser",
    "Scorer",
    "SourceReader",
    "Stage",
    "Task",
    "Token",
    "add_layer",
    "audit_dataset",
    "build_choices",
    "build_compositions",
    "build_dataset",
    "build_effects",
    "diagnose",
    "export_dataset",
    "export_split",
    "extract_pairs",
    "fetch_models",
    "inspect_dataset",
    "list_cache",
    "per_media",
    "prune_cache",
    "redraw_episodes",
    "register_task",
    "remove_layer",
    "suggest_pairs",
    "verify_dataset",
    "write_report",
    "write_sample",
]

# A name that is listed twice comes from the later module.
__getattr__, __dir__ = lazy_names(
    __name__,
    {
        "api": __all__,
        "language.tokens": ["Token"],
        "parts.kinds": [
            "FeatureModel",
            "Filter",
            "Parser",
            "Scorer",
            "SourceReader",
            "Stage",
            "per_media",
        ],
        "tasks": ["Task", "register_task"],
    },
)
