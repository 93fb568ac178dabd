from pathlib import Path

import pytest
from hypothesis import settings
from xdist.scheduler import LoadScopeScheduling

pytest_plugins = ["support.blender", "support.solved"]

ROOT = Path(__file__).parents[1]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of test footage and scoring tools that lies beside the checkout."""
    folder = ROOT.parent / "shared"
    if not (folder / "footage").is_dir():
        pytest.skip("needs the test footage in ../shared")
    return folder


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="Fail each test that would be skipped.")


class ByFolder(LoadScopeScheduling):
    """A folder's tests share their costly fixtures, so they go to one worker."""

    def _split_scope(self, nodeid):
        file = Path(nodeid.partition("::")[0])
        return "depth" if file.name == "test_yard.py" else file.parent.name  # both solve yard-walker


def pytest_xdist_make_scheduler(config, log):
    return ByFolder(config, log)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"--no-skips: {report.longrepr[2]}"
    return report
