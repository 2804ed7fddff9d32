import pytest

from tools.browser import Lab


@pytest.fixture(scope="session")
def _jupyterlab():
    with Lab() as lab:
        yield lab


@pytest.fixture
def lab(_jupyterlab):
    """Real JupyterLab in Chromium: see tools/browser.py. The notebooks that a test opens close with it."""
    yield _jupyterlab
    for notebook in _jupyterlab.notebooks:
        notebook.close()
