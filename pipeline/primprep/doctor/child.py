"""Run the probes that the arguments name, and print each answer as soon as it is known."""

import json
import sys

from primprep.doctor.probes import PROBES

# Libraries print things of their own as they load.
MARK = "primprep doctor: "

if __name__ == "__main__":
    for name in sys.argv[1:]:
        print(f"\n{MARK}{json.dumps([name, PROBES[name].run()])}", flush=True)
