"""The files of one .zip, for a corpus that is downloaded as no more than that."""

from functools import cached_property
from pathlib import Path, PurePosixPath

from primprep.sources.files import AnnotationFiles
from primprep.sources.files.unpacking import member_names
from primschema.errors import PrimError


class ArchiveFiles(AnnotationFiles):
    """The root is the archive. Its files go by their base names, whatever folder they are in."""

    @cached_property
    def _archived(self) -> dict[str, tuple[Path, str]]:
        members: dict[str, tuple[Path, str]] = {}
        for member in member_names(self.root):
            name = PurePosixPath(member).name
            if member.endswith("/") or name.startswith("."):
                continue
            if name in members:
                raise PrimError(f"{self.root} has two files named {name}. Unpack the one to use.")
            members[name] = self.root, member
        return members
