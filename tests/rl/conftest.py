import pytest
from rl.support import write_aim_logs


@pytest.fixture(scope="session")
def aim_logs(tmp_path_factory):
    """Uniform random actions in the simulator `Aim`."""
    return write_aim_logs(tmp_path_factory.mktemp("logs") / "aim.hdf5")


@pytest.fixture(scope="session")
def d4rl_samples(real_data):
    return real_data / "rl" / "d4rl-samples"
