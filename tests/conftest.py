import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    """The folder that holds the public test sets, `netlib/` and `tsplib/`."""
    folder = os.environ.get("LPDSL_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("LPDSL_TEST_DATA does not name the public test sets")
    return Path(folder)
