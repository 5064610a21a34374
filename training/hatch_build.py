"""Build the primtrain distribution from requirements.txt, primtrain/ and ../schemas/primschema/."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface


class Dependencies(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        lines = Path(self.root, "requirements.txt").read_text().splitlines()
        metadata["dependencies"] = [line for line in lines if line and not line.startswith("#")]


class Primschema(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # An sdist already has its own copy, and an editable install reads the original.
        if version != "editable" and not Path(self.root, "PKG-INFO").exists():
            build_data["force_include"]["../schemas/primschema"] = "primschema"
