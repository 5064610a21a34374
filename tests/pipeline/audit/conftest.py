import pytest

from pipeline.audit.planting import built, primprep

__all__ = ["built", "primprep"]


@pytest.fixture
def audit(primprep, tmp_path):
    """Write a copy and audit it. Exactly the checks in `fails` must fail."""

    def run(copy, *flags, fails=()):
        out = copy.write(tmp_path / "planted")
        result = primprep("audit", out, *flags, "--json", status=int(bool(fails)))
        failed = {name for name, check in result["checks"].items() if check["status"] == "fail"}
        assert (failed, result["ok"]) == (set(fails), not fails)
        return result["checks"]

    return run
