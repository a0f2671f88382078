import os
from typing import NamedTuple

import pytest

os.environ.setdefault("MPLBACKEND", "agg")


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Run `napari-tas` with the given arguments in this process."""
    from napari_tas.cli.app import run_command

    def run(*arguments):
        with pytest.raises(SystemExit) as end:
            run_command([str(argument) for argument in arguments])
        return Outcome(end.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def viewer(make_napari_viewer, monkeypatch):
    """A real napari window, which closes without asking about unsaved work."""
    monkeypatch.setattr("napari_tas.plugin.widgets.unsaved.confirm", lambda *_: True)
    return make_napari_viewer()


@pytest.fixture
def dock(viewer):
    """Dock a widget class in the window as the Plugins menu does, and return the widget."""
    from napari.utils._proxies import PublicOnlyProxy

    def add(widget_class):
        widget = widget_class(PublicOnlyProxy(viewer))
        viewer.window.add_dock_widget(widget)
        return widget

    return add


@pytest.fixture
def settle(qtbot):
    """Wait until a widget's job has ended, and return its message."""

    def wait(widget):
        qtbot.waitUntil(lambda: not widget.busy, timeout=90_000)
        return widget.message.text()

    return wait
