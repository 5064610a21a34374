"""The offline pipeline. Its public interface is the `primprep` command."""

__all__: list[str] = []
