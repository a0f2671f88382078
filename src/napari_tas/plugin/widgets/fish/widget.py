"""The *Count FISH dots* widget: count, review, score and report."""

from collections.abc import Sequence
from pathlib import Path

import napari
import numpy as np
from napari.layers import Labels
from qtpy.QtCore import QTimer, QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QTabWidget, QVBoxLayout, QWidget

from napari_tas.core.errors import InputError, describe
from napari_tas.core.jobs import Job
from napari_tas.fish.review.field import FieldReview
from napari_tas.fish.review.session import Review
from napari_tas.fish.scoring.result import Score
from napari_tas.fish.settings import FishSettings
from napari_tas.io.saved_settings import SavedSettings
from napari_tas.plugin.fish import count_image_job, count_layers_job, load_dot_model, resume
from napari_tas.plugin.fish_images import STAND_IN
from napari_tas.plugin.fish_session import Session
from napari_tas.plugin.outputs import go_to
from napari_tas.plugin.widgets.base import JobWidget
from napari_tas.plugin.widgets.controls import LayerChoice, folded, labelled, row, text_label
from napari_tas.plugin.widgets.fish.choices import ChannelChoice, Choice, OwnLayersChoice, combo
from napari_tas.plugin.widgets.fish.result import AssayChoice, ScoreView
from napari_tas.plugin.widgets.fish.review import ReviewPanel
from napari_tas.plugin.widgets.form import SettingsForm
from napari_tas.plugin.widgets.unsaved import kept_work

_REVIEWS = "Reviews (*.json)"
_NEXT = "Edit the dot and nuclei layers or use Review to correct; Score has the report."
_OWN_LAYERS = (
    "Count Points layers from any tool in the regions of any Labels layer. The counts then "
    "follow as you add, move or delete points, or paint."
)


class CountDotsWidget(JobWidget):
    def __init__(self, viewer: napari.Viewer) -> None:
        super().__init__(viewer)
        self.session = kept_work(
            self.viewer,
            "FISH corrections",
            lambda: Session.of(self.viewer),
            lambda s: s.review.unsaved,
        )
        self.score: Score | None = None
        self._field: FieldReview | None = None
        self._sample = ""
        self.review = ReviewPanel(self, self.session)
        self.tabs = QTabWidget()
        self.tabs.addTab(self._count_page(), "Count")
        self.tabs.addTab(self._layers_page(), "Own layers")
        self.tabs.addTab(self.review, "Review")
        self.tabs.addTab(self._score_page(), "Score")
        self.body.addWidget(self.tabs)
        self.layout().insertWidget(1, self._footer())
        self.layout().setStretch(0, 1)

        # Layers follow an edit at once. The score waits until they are drawn, the plot longer.
        self._soon = QTimer(self, singleShot=True, interval=20, timeout=self.update_score)
        self._later = QTimer(self, singleShot=True, interval=250, timeout=self._update_plot)
        self.session.listen(self._changed)
        self.tabs.currentChanged.connect(self._changed)
        self.assay.changed.connect(self._changed)
        self.review.visited.connect(self._visit)
        with self.reporting():
            self._show_scoring()
        self.update_score()

    def _count_page(self) -> QWidget:
        self.channels = ChannelChoice(self.viewer)
        self.nuclei = LayerChoice(
            self.viewer,
            Labels,
            "Nuclei of this field from another tool, in place of ours.",
            blank="find them",
            prefer=lambda layer: False,
        )
        self.model = combo("A model from Train dot classifier, which tells dots from artefacts.")
        self.model.activated.connect(self._pick_model)
        self.form = SettingsForm(FishSettings, omit=("nuclear", "probe"))
        self.count_button = self.button(
            "Count", "Count this field. Corrections are kept.", self.count
        )
        self.all_button = self.button(
            "Count all open fields", "Count each open image with these channels.", self.count_all
        )
        save = self.button("Save settings…", "For napari-tas fish --settings.", self.save_settings)
        return _page(
            self.channels,
            row(self.count_button, self.all_button),
            labelled({"Nuclei": self.nuclei, "Dot model": self.model}),
            folded("Settings", self.form, save),
        )

    def _layers_page(self) -> QWidget:
        self.own = OwnLayersChoice(self.viewer)
        self.own_button = self.button(
            "Count", "Count the points per region.", self.count_own_layers
        )
        return _page(text_label(_OWN_LAYERS), self.own, self.own_button)

    def _score_page(self) -> QWidget:
        self.assay, self.view = AssayChoice(self), ScoreView(self)
        self.report_button = self.button(
            "Report…", "Write this sample's report to print.", self.report
        )
        export = self.button(
            "Export CSV…", "Write nuclei.csv and dots.csv of all fields.", self.export
        )
        return _page(self.assay, self.view, row(self.report_button, export), stretch=self.view)

    def _footer(self) -> QWidget:
        self.fields = combo("The counted field in view. Choosing one hides the others.")
        self.fields.activated.connect(lambda index: self._go(self.session.review.fields[index]))
        self.sample = combo("Fields of one sample are scored together. Type or choose its name.")
        self.sample.setEditable(True)
        self.sample.setCompleter(None)
        self.sample.activated.connect(self._rename)
        self.sample.lineEdit().editingFinished.connect(self._rename)
        self.summary = text_label()
        self.summary.setStyleSheet("font-weight: bold")
        buttons = row(
            self.button("Open review…", "Resume a saved review.", self.open_review),
            self.button("Save review…", "Save all counts and corrections.", self.save_review),
            self.button("Drop field", "Take this field out of its sample.", self.drop_field),
        )
        choices = row(labelled({"Field": self.fields}), labelled({"Sample": self.sample}))
        footer = _page(self.summary, choices, buttons)
        footer.layout().setContentsMargins(0, 0, 0, 0)
        return footer

    def count(self) -> None:
        self._count([self.channels.chosen()], self.nuclei.layer)

    def count_all(self) -> None:
        if self.nuclei.layer is not None:
            raise InputError(
                "Your nuclei fit one field. Press Count, or set Nuclei to 'find them'."
            )
        self._count(self.channels.every_field(), None)

    def _count(self, choices: Sequence[Choice], nuclei: Labels | None) -> None:
        model, axes = self.session.model, self.channels.stack_axes.value
        jobs = [
            count_image_job(self.viewer, layers, nuclei, model, axes, self.form.read(**channels))
            for layers, channels in choices
        ]

        def run() -> Job[list[FieldReview]]:
            fields = []
            for job in jobs:
                fields.append((yield from job))
            return fields

        def done(fields: list[FieldReview]) -> None:
            for field, choice in zip(fields, choices, strict=True):
                self.session.add(field, choice.layers, self.confirm)
            self._counted(fields)

        self.start(run(), done)

    def count_own_layers(self) -> None:
        labels, points = self.own.labels.layer, self.own.chosen()

        def done(field: FieldReview) -> None:
            self.session.add(field, [labels], self.confirm)
            self.session.follow(field, labels, points)
            self._counted([field])

        self.start(count_layers_job(self.viewer, labels, points), done)

    def _counted(self, fields: Sequence[FieldReview]) -> None:
        self._go(fields[0])
        self.own.refresh()
        nuclei = sum(len(field.shapes) for field in fields)
        if not nuclei:
            self.say("No nuclei were found. Check the nuclear stain, or set the nucleus diameter.")
            return
        self.tabs.setCurrentIndex(self.tabs.count() - 1)
        unit = "" if all(field.automatic.spacing for field in fields) else ", in pixel units"
        self.say(f"Counted {nuclei} nuclei{unit}. {_NEXT}")

    def _pick_model(self, index: int) -> None:
        with self.reporting():
            if index == 0:
                self.session.model = None
            elif index == self.model.count() - 1 and (
                path := self.ask_open("Load a dot model", "Models (*.tasmodel)")
            ):
                load_dot_model(path)
                self.session.model = path
                self.say("Press Count to use the model.")
        self._show_model()

    def _show_model(self) -> None:
        loaded = [self.session.model.name] if self.session.model else []
        self.model.clear()
        self.model.addItems(["none", *loaded, "Load a model…"])
        self.model.setCurrentIndex(len(loaded))

    def _go(self, field: FieldReview) -> None:
        with self.reporting():
            self.session.show_alone(field)
            self._field = field
            self.update_score()

    def _visit(self, field: FieldReview, label: int) -> None:
        with self.reporting():
            if field is not self._field:
                self._go(field)
            nuclei, shape = self.session.show(field).nuclei, field.shapes.loc[label]
            across = 2 * shape["pixels"] ** (1 / nuclei.ndim)
            centre = np.array(shape[["z", "y", "x"]], float)[-nuclei.ndim :]
            go_to(self.viewer, nuclei, centre.tolist(), 1.5 * across)
            nuclei.selected_label = label

    def _changed(self) -> None:
        self._soon.start()

    def update_score(self) -> None:
        """Bring the footer and the tab in view up to date."""
        self._soon.stop()
        self._show_model()
        review = self.session.review
        if self._field not in review.fields:
            self._field = review.fields[-1] if review.fields else None
        samples = review.samples()
        name = next((name for name, fields in samples.items() if self._field in fields), "")
        self.fields.clear()
        self.fields.addItems([_title(field) for field in review.fields])
        if not self.sample.hasFocus():
            self.sample.clear()
            self.sample.addItems(list(samples))
            self.sample.setCurrentIndex(self.sample.findText(name))
        self._sample, self.score = name, None
        self.summary.setText("")
        if self._field is not None:
            self.fields.setCurrentIndex(review.fields.index(self._field))
            self.assay.show_probes(self._field.probes)
            self.summary.setText(self._scored(len(samples[name])))
        if self.tabs.currentWidget() is self.review:
            self.review.show_fields(samples.get(name, []), self.assay.pairs)
        self._later.start()

    def _scored(self, fields: int) -> str:
        try:
            score = self.score = self._review().score(self._sample)
        except InputError as error:
            return describe(error)
        where = f" in {fields} fields" if fields > 1 else ""
        left_out = sum(score.excluded.values())
        return f"{score.summary}. {score.nuclei} nuclei scored{where}, {left_out} excluded."

    def _review(self) -> Review:
        """The review, with the assay as chosen."""
        self.session.review.settings = self.assay.read()
        self.assay.require_roles()
        return self.session.review

    def _update_plot(self) -> None:
        if self.view.isVisible():
            self.view.show_score(self.score)

    def _show_scoring(self) -> None:
        review = self.session.review
        self.assay.show_probes(review.fields[-1].probes if review.fields else ())
        self.assay.show_settings(review.settings)

    def _rename(self) -> None:
        name = self.sample.currentText().strip()
        if self._field is not None and name != self._sample:
            self._field.sample, self._field.unsaved = name or None, True
            self.sample.clearFocus()
            self.update_score()

    def drop_field(self) -> None:
        if self._field is None:
            raise InputError("No field is counted yet.")
        if not self._field.unsaved or self.confirm("Drop this field, and lose its corrections?"):
            self.session.remove(self._field)

    def report(self) -> None:
        review, sample = self._review(), self._sample
        review.score(sample)
        if path := self.ask_save(f"Report of {sample}", "report.html", "Reports (*.html)"):

            def done(_: Score) -> None:
                self.say(f"Saved {path.name}. Print it from your browser.")
                QDesktopServices.openUrl(QUrl.fromLocalFile(str(path)))

            self.start(review.report_job(path, sample), done)

    def export(self) -> None:
        self.session.review.table()
        if folder := self.ask_folder("Folder for nuclei.csv and dots.csv"):
            taken = any((folder / name).exists() for name in ("nuclei.csv", "dots.csv"))
            if not taken or self.confirm(f"Replace nuclei.csv and dots.csv in {folder.name}?"):
                self.session.review.export(folder)
                self.say(f"Saved nuclei.csv and dots.csv in {folder.name}.")

    def save_settings(self) -> None:
        settings = SavedSettings.of(
            self.form.read(**self.channels.chosen().channels), self.assay.read()
        )
        if path := self.ask_save("Save the settings", "fish-settings.json", "Settings (*.json)"):
            settings.save(path)
            self.say(f"Saved. Use them with napari-tas fish --settings {path.name}.")

    def save_review(self) -> None:
        if not self.session.review.fields:
            raise InputError("Nothing is counted yet. Count a field first.")
        self.session.review.settings = self.assay.read()
        if path := self.ask_save("Save the review", "review.json", _REVIEWS):
            self.session.review.save(path)
            self.say(f"Saved {path.name}. Open review resumes it.")

    def open_review(self) -> None:
        question = "Open another review, and lose the unsaved corrections?"
        if self.session.review.unsaved and not self.confirm(question):
            return
        if path := self.ask_open("Open a review", _REVIEWS):
            resume(self.viewer, Review.load(path), path.parent)
            self._show_scoring()
            sources = self.session.sources.values()
            lost = [layers[0].name for layers in sources if STAND_IN in layers[0].metadata]
            advice = f" {', '.join(lost[:3])}: open the image and this review again for pictures."
            self.say(f"Opened {path.name}.{advice if lost else ''}")
            for field in self.session.review.fields[:1]:
                self._go(field)


def _page(*parts: QWidget, stretch: QWidget | None = None) -> QWidget:
    page = QWidget()
    layout = QVBoxLayout(page)
    layout.setContentsMargins(2, 4, 2, 2)
    for part in parts:
        layout.addWidget(part, stretch=int(part is stretch))
    if stretch is None:
        layout.addStretch()
    return page


def _title(field: FieldReview) -> str:
    path, *moment = field.source.items()
    return ", ".join([Path(str(path[1])).name, *(f"{axis} {at}" for axis, at in moment)])
