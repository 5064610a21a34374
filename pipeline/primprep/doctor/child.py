"""`python -m primprep.doctor.child FOLDER NAME...` saves each probe's diagnosis as FOLDER/NAME."""

import json
import sys
from pathlib import Path

from primprep.doctor.probes import PROBES
from primschema._shared.files import atomic_path

if __name__ == "__main__":
    folder, *names = sys.argv[1:]
    for name in names:
        diagnosis = PROBES[name].run()
        with atomic_path(Path(folder, name)) as file:
            file.write_text(json.dumps(diagnosis))
