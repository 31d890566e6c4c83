import pytest


@pytest.fixture(scope="module", autouse=True)
def empty_home(tmp_path_factory):
    "Keep the guide and the skills of whoever runs the tests out of every prompt."
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
        patch.delenv("XDG_CONFIG_HOME", raising=False)
        yield
