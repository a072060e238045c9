import pytest

from benchmarks.real_heads import unpacked_phantom


@pytest.fixture(scope="session")
def planning_data(real_data):
    return real_data / "planning"


@pytest.fixture(scope="session")
def phantom(real_data, tmp_path_factory):
    """The folder of the real head phantom: CT, contours (target CTV) and a verification plan. Do not write to it."""
    return unpacked_phantom(real_data, tmp_path_factory.mktemp("phantom"))
