"""`make test-models`: published weights, from the hub. A test skips if its model is refused."""

import pytest
from matplotlib.cbook import get_sample_data
from PIL import Image

from pipeline.vision.pictures import request_for
from primprep.vision import find_region_extractor
from primschema._shared.pretrained.hub import HubError


@pytest.fixture(scope="session")
def published():
    def find(spec, precision="fp32"):
        try:
            return find_region_extractor(spec, precision=precision)
        except HubError as error:
            pytest.skip(f"{spec} was NOT TESTED, as the hub refused it: {error}")

    return find


@pytest.fixture(scope="session")
def photograph():
    """A portrait of Grace Hopper, in uniform before a flag, which comes with matplotlib."""
    return Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False))


@pytest.fixture(scope="session")
def request_(photograph):
    return request_for(photograph, count=4)
