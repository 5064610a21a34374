"""Read a split's tars in sequence. `stream.py` is the public loader, and the rest are its parts."""
