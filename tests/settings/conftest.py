import pytest

from tests.settings.toy import Toy, write_model


@pytest.fixture(scope="session")
def model_folder(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("model"))


@pytest.fixture
def toy(model_folder, tmp_path):
    return Toy(model_folder, tmp_path)
