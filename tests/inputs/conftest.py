from end_to_end.conftest import primprep, regions

__all__ = ["primprep", "regions"]
