from pipeline.audit.planting import built, primprep

__all__ = ["built", "primprep"]
