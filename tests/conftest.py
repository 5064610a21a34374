import logging
import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

SHARED = Path(os.getenv("PRIMPREP_TEST_DATA", Path(__file__).parents[2] / "shared")).resolve()


def pytest_runtest_setup():
    """A hook, and not a fixture, so that it comes before the fixtures of a module too."""
    torch.manual_seed(0)  # Or random weights would depend on which tests ran earlier.


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and small models beside the checkout, which is optional."""
    if not (SHARED / "data").is_dir():
        pytest.skip("needs the real data in $PRIMPREP_TEST_DATA")
    return SHARED


@pytest.fixture(scope="module")
def scheduler():
    """A cluster inside the test process, which saves most tests the start of one of their own."""
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=1,
        threads_per_worker=2,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
        memory_limit=0,
        silence_logs=logging.CRITICAL,
    ) as cluster:
        yield cluster.scheduler_address
