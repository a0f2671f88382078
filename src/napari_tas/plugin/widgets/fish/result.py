"""The assay and its roles, and the sample's histogram and patterns."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QComboBox, QFileDialog, QHeaderView, QWidget

from napari_tas.core.errors import InputError
from napari_tas.fish.report.styles import probe_styles
from napari_tas.fish.scoring.assay import built_in_assays, load_assay
from napari_tas.fish.scoring.cutoff import derive_cutoff
from napari_tas.fish.scoring.result import Score
from napari_tas.fish.scoring.rules import Share
from napari_tas.fish.scoring.settings import ScoreSettings
from napari_tas.plugin.widgets.base import JobWidget
from napari_tas.plugin.widgets.controls import column, combo, labelled, row
from napari_tas.plugin.widgets.form import SettingsForm
from napari_tas.plugin.widgets.plots import Plot
from napari_tas.plugin.widgets.table import TableView

_HATCHES = ("", "////", "....", "xxxx")


class AssayChoice(QWidget):
    """Gives `ScoreSettings`. A role is filled in only by a probe of the same name."""

    changed = Signal()

    def __init__(self, host: JobWidget) -> None:
        super().__init__()
        self._host = host
        self._probes: Sequence[str] = ()
        self.roles: dict[str, QComboBox] = {}
        self.assay = combo("The scoring rule. Your own assay file can be loaded at the end.")
        for name in sorted(built_in_assays(), key=lambda name: name != "counts"):
            self.assay.addItem(load_assay(name).title, name)
        self.assay.addItem("From an assay file…")
        self.assay.activated.connect(self._pick)
        self.form = SettingsForm(
            ScoreSettings, omit=("assay", "role", "sample_column", "sample_pattern")
        )
        self.form.changed.connect(self.changed)
        self.controls_button = host.button(
            "Cut-off from controls…",
            "Derive the cut-off from count tables of normal samples, and save it as an assay.",
            self._derive,
        )
        self._roles_row = row()
        named = labelled({"Assay": self.assay})
        column(named, self._roles_row, self.form, self.controls_button, on=self)
        self.show_settings(ScoreSettings())

    def read(self) -> ScoreSettings:
        role = {name: box.currentText() for name, box in self.roles.items() if box.currentText()}
        return self.form.read(assay=self._name, role=role)

    def require_roles(self) -> None:
        if unset := [name for name, box in self.roles.items() if not box.currentText()]:
            raise InputError(f"On the Score tab, choose which probe is {' and '.join(unset)}.")

    def show_settings(self, settings: ScoreSettings) -> None:
        assay = load_assay(settings.assay)
        self._name, self.loaded = settings.assay, assay
        if self.assay.findData(settings.assay) < 0:
            title = f"{assay.title} ({Path(settings.assay).name})"
            self.assay.insertItem(self.assay.count() - 1, title, settings.assay)
        self.assay.setCurrentIndex(self.assay.findData(settings.assay))
        self.form.blockSignals(True)
        self.form.show_values(settings)
        self.form.blockSignals(False)
        for part in (self.form, self.controls_button):
            part.setVisible(isinstance(assay.rule, Share))
        usual = {
            "cutoff_percent": getattr(assay.rule, "cutoff_percent", None) or "none: no verdict",
            "min_nuclei": assay.min_nuclei,
            "pair_distance": assay.pairing or "not used",
        }
        for name, value in usual.items():
            self.form.controls[name].native.setPlaceholderText(str(value))
        self.roles = {
            role: combo(f"Which probe is {role}. It is never guessed.") for role in assay.probes
        }
        for box in self.roles.values():
            box.setPlaceholderText("choose")
            box.activated.connect(self.changed)
        roles_row = row(*(labelled({f"{role} is": box}) for role, box in self.roles.items()))
        self.layout().replaceWidget(self._roles_row, roles_row)
        self._roles_row.deleteLater()
        self._roles_row = roles_row
        self._fill_roles(settings.role)

    def show_probes(self, probes: Sequence[str]) -> None:
        if probes and probes != self._probes:
            self._probes = probes
            self._fill_roles({role: box.currentText() for role, box in self.roles.items()})

    def _fill_roles(self, chosen: dict[str, str]) -> None:
        folded = [probe.casefold() for probe in self._probes]
        for role, box in self.roles.items():
            wanted = [name.casefold() for name in (chosen.get(role, ""), role)]
            box.clear()
            box.addItems(self._probes)
            box.setCurrentIndex(next((folded.index(n) for n in wanted if n in folded), -1))

    def _pick(self) -> None:
        name = self.assay.currentData() or self._host.ask_open("Open an assay", "Assays (*.toml)")
        self.assay.setCurrentIndex(self.assay.findData(self._name))
        with self._host.reporting():
            if name:
                self.show_settings(ScoreSettings(assay=str(name)))
                self.changed.emit()

    def _derive(self) -> None:
        settings = self.read()
        tables = QFileDialog.getOpenFileNames(self, "Counts of normal samples", "", "*.csv")[0]
        if not tables:
            return
        assay = derive_cutoff(tables, settings=settings)
        if path := self._host.ask_save("Save the assay", "my-assay.toml", "Assays (*.toml)"):
            assay.save(path)
            self.show_settings(ScoreSettings(assay=str(path), role=settings.role))
            self.changed.emit()


class ScoreView(QWidget):
    """The histogram of counts per probe, and the estimates and patterns with their intervals."""

    def __init__(self, host: JobWidget) -> None:
        super().__init__()
        self._bars: object = None
        self.plot = Plot(host.viewer, "How many scored nuclei have each number of signals.", 125)
        self.table = TableView("The sample's figures and count patterns, with 95% intervals.", 110)
        column(self.plot, self.table, stretch=self.table, on=self)

    def show_score(self, score: Score | None) -> None:
        if score is None or not score.nuclei:
            self._bars = None
            self.plot.hide()
            self.table.hide()
            return
        rows = [
            (each.name, str(each.numerator) if each.unit else "", each.text, each.interval_text)
            for each in (*score.estimates, *score.patterns)
        ]
        self.table.show_table(pd.DataFrame(rows, columns=["", "n", "Value", "95% interval"]))
        self.table.horizontalHeader().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        # Long patterns wrap.
        self.table.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        if (bars := (score.signals, score.roles)) != self._bars:
            self._bars = bars
            self.plot.show_drawing(lambda figure: _histogram(figure, score))


def _histogram(figure: Figure, score: Score) -> None:
    axes, width = figure.subplots(), 0.8 / len(score.signals)
    styles = probe_styles(score.roles.values())
    for index, (role, bars) in enumerate(score.signals.items()):
        axes.bar(
            np.arange(len(bars)) - 0.4 + (index + 0.5) * width,
            [bar.numerator for bar in bars],
            width,
            color=styles[score.roles[role]].colour,
            hatch=_HATCHES[index % len(_HATCHES)],
            label=role,
        )
    longest = max(score.signals.values(), key=len)
    axes.set_xticks(range(len(longest)), [re.split("[–+]", bar.name)[0] for bar in longest])
    ranges = "" if longest[-1].name.isdecimal() else " (from 10, in ranges)"
    axes.set(xlabel=f"signals per nucleus{ranges}", ylabel="nuclei")
    axes.yaxis.get_major_locator().set_params(integer=True, nbins=3)  # type: ignore[call-arg]
    figure.legend(loc="outside upper center", ncols=3, borderaxespad=0, borderpad=0)
