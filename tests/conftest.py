import os
import sys

import pytest
from hypothesis import HealthCheck, settings

from dq_outliers.cli import main

os.environ["GX_ANALYTICS_ENABLED"] = "false"
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("DQ_EXAMPLES", 25)),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _nothing_is_left_out(caplog):
    """A chart or a cause that crashes is only logged, so that it cannot cost a verdict."""
    caplog.set_level("DEBUG", "dq_outliers")
    yield
    left_out = [
        r
        for r in caplog.get_records("call")
        if r.name == "dq_outliers" and r.levelname == "WARNING"
    ]
    assert not left_out


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs the command in an empty folder, and gives its status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["dq-outliers", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code or 0, *capsys.readouterr()

    return run
