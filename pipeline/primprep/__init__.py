"""Prepare datasets for compositional generalisation. Only the names in `__all__` are public."""

from typing import TYPE_CHECKING

from primschema._shared.lazy import lazy_names

if TYPE_CHECKING:
    from primprep.api import (
        audit_dataset,
        build_compositions,
        build_dataset,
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
    from primprep.tasks import Task, register_task

__all__ = [
    "Task",
    "audit_dataset",
    "build_compositions",
    "build_dataset",
    "build_effects",
    "diagnose",
    "export_split",
    "extract_pairs",
    "fetch_models",
    "inspect_dataset",
    "list_cache",
    "prune_cache",
    "redraw_episodes",
    "register_task",
    "suggest_pairs",
    "verify_dataset",
    "write_report",
    "write_sample",
]

# A name that is listed twice comes from the later module.
__getattr__, __dir__ = lazy_names(__name__, {"api": __all__, "tasks": ["Task", "register_task"]})
