import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real logs."""
    folder = os.environ.get("STREAMTEMP_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("STREAMTEMP_DATA does not name the folder of real logs")
    return Path(folder)
