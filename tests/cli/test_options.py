from typing import Literal

import pytest
import typer
from typer.testing import CliRunner

from napari_tas.cli.options import with_settings
from napari_tas.core.errors import InputError
from napari_tas.core.settings import Settings, option
from napari_tas.io.saved_settings import SavedSettings


class Example(Settings):
    size: float | None = option(None, "In pixels.")
    merge: bool = option(True, "Merge.")
    sets: tuple[Literal["a", "b"], ...] = option(("a",), "Sets.")
    probe: dict[str, str] = option({}, "Probes.")


def parse(*arguments):
    app, received = typer.Typer(), []

    @app.command()
    @with_settings
    def command(settings: Example):
        received.append(settings)

    CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    return received[0]


def test_no_flags_give_the_defaults():
    assert parse() == Example()


def test_each_kind_of_field_has_a_flag():
    flags = ["--size", 2.5, "--no-merge", "--sets", "B, a", "--probe", "x=1", "--probe", "y=Cy 5"]
    expected = Example(size=2.5, merge=False, sets=("b", "a"), probe={"x": "1", "y": "Cy 5"})
    assert parse(*flags) == expected


def test_flags_take_precedence_over_a_settings_file(tmp_path):
    SavedSettings.of(Example(size=3, merge=False)).save(tmp_path / "s.json")
    assert parse("--settings", tmp_path / "s.json", "--size", 4) == Example(size=4, merge=False)


def test_settings_of_another_job_are_refused(tmp_path):
    SavedSettings(settings={"cutoff": 3}).save(tmp_path / "s.json")
    with pytest.raises(InputError, match="another job"):
        parse("--settings", tmp_path / "s.json")
