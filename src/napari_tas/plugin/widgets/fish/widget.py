"""The *Count FISH dots* widget: count, review, score and report."""

from collections.abc import Sequence
from pathlib import Path

import napari
from qtpy.QtCore import QTimer, QUrl
from qtpy.QtGui import QDesktopServices, QShowEvent
from qtpy.QtWidgets import QSizePolicy, QWidget

from napari_tas.core.errors import InputError, describe
from napari_tas.fish.review.field import FieldReview
from napari_tas.fish.review.session import Review
from napari_tas.fish.scoring.result import Score
from napari_tas.fish.scoring.settings import ScoreSettings
from napari_tas.plugin.fish.count import resume
from napari_tas.plugin.fish.images import STAND_IN
from napari_tas.plugin.fish.session import Session
from napari_tas.plugin.widgets.base import JobWidget
from napari_tas.plugin.widgets.controls import column, combo, labelled, row, tabs, text_label
from napari_tas.plugin.widgets.fish.count import CountPanel
from napari_tas.plugin.widgets.fish.own_layers import OwnLayersPanel
from napari_tas.plugin.widgets.fish.result import AssayChoice, ScoreView
from napari_tas.plugin.widgets.fish.review import ReviewPanel
from napari_tas.plugin.widgets.unsaved import kept_work

_REVIEWS = "Reviews (*.json)"
_NEXT = "Edit the dot and nuclei layers or use Review to correct; Score has the report."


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
        self._scoring: ScoreSettings | None = None
        self.assay, self.view = AssayChoice(self), ScoreView(self)
        self.counting = CountPanel(self, self.session, self._counted, self.assay.read)
        self.own = OwnLayersPanel(self, self.session, self._counted)
        self.review = ReviewPanel(self, self.session)
        self.tabs = tabs(
            {
                "Count": self.counting,
                "Own layers": self.own,
                "Review": self.review,
                "Score": self._score_page(),
            }
        )
        self.body.addWidget(self.tabs)
        self.layout().insertWidget(1, self._footer())
        self.layout().setStretch(0, 1)

        # Layers follow an edit at once. The score waits until they are drawn, the plot longer.
        self._soon = QTimer(self, singleShot=True, interval=20, timeout=self.update_score)
        self._later = QTimer(self, singleShot=True, interval=250, timeout=self._update_plot)
        self.session.listen(self._changed)
        self.tabs.currentChanged.connect(self._changed)
        self.tabs.currentChanged.connect(self.own.refresh)
        self.assay.changed.connect(self._changed)
        self.review.visited.connect(self._visit)
        self.update_score()

    def _score_page(self) -> QWidget:
        self.report_button = self.button(
            "Report…", "Write this sample's report to print.", self.report
        )
        export = self.button(
            "Export CSV…", "Write nuclei.csv and dots.csv of all fields.", self.export
        )
        return column(self.assay, self.view, row(self.report_button, export), stretch=self.view)

    def _footer(self) -> QWidget:
        self.fields = combo("The counted field in view. Choosing one hides the others.")
        self.fields.activated.connect(lambda index: self._turn(self.session.review.fields[index]))
        self.sample = combo("Fields of one sample are scored together. Type or choose its name.")
        self.sample.setEditable(True)
        self.sample.setCompleter(None)
        self.sample.activated.connect(self._rename)
        self.sample.lineEdit().editingFinished.connect(self._rename)
        self.summary = text_label()
        self.summary.setStyleSheet("font-weight: bold")
        drop = self.button("Drop", "Take this field out of its sample.", self.drop_field)
        save = self.button(
            "Save…", "Save all counts and corrections as a review.", self.save_review
        )
        reopen = self.button("Resume…", "Open a saved review.", self.open_review)
        for button in (drop, save, reopen):
            button.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        footer = column(
            self.summary,
            row(labelled({"Field": self.fields}), drop),
            row(labelled({"Sample": self.sample}), save, reopen),
        )
        footer.layout().setContentsMargins(0, 0, 0, 0)
        return footer

    def _counted(self, fields: Sequence[FieldReview], faults: Sequence[str] = ()) -> None:
        more = f" ({len(faults) - 2} more like these.)" if len(faults) > 2 else ""
        left_out = f"⚠ Left out {' '.join(faults[:2])}{more}\n" if faults else ""
        nuclei = sum(len(field.shapes) for field in fields)
        unit = "" if all(field.automatic.spacing for field in fields) else ", in pixel units"
        if nuclei:
            self.tabs.setCurrentIndex(self.tabs.count() - 1)
            self.say(f"{left_out}Counted {nuclei} nuclei{unit}. {_NEXT}")
        elif self.tabs.currentWidget() is self.own:
            self.say("The Labels layer is empty. Paint nuclei in it, and the counts follow.")
        else:
            self.say(f"{left_out}No nuclei were found. Check the nuclear stain and the Settings.")
        # A second count stays where the user is.
        again = [field for field in fields if self._field and field.source == self._field.source]
        if again:
            self._go(again[0])
        elif fields:
            self._turn(fields[0])

    def _turn(self, field: FieldReview) -> None:
        self._go(field)
        self.viewer.fit_to_view()

    def _go(self, field: FieldReview) -> None:
        with self.reporting():
            self.session.show_alone(field)
            self._field = field
            self.update_score()

    def _visit(self, field: FieldReview, label: int) -> None:
        with self.reporting():
            if field is not self._field:
                self._go(field)
            self.session.visit(field, label)

    def showEvent(self, event: QShowEvent) -> None:
        self._changed()  # The plot is not drawn while the widget is out of sight.

    def _changed(self) -> None:
        self._soon.start()

    def update_score(self) -> None:
        """Bring the footer and the tab in view up to date."""
        self._soon.stop()
        self.counting.show_model()
        review = self.session.review
        if review.settings is not self._scoring:  # Set by a script, or by a review just opened.
            self._scoring = review.settings
            with self.reporting():
                self.assay.show_probes(review.fields[-1].probes if review.fields else ())
                self.assay.show_settings(review.settings)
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
            self.review.show_fields(samples.get(name, []), self.assay.loaded)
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
        self.session.review.settings = self._scoring = self.assay.read()
        self.assay.require_roles()
        return self.session.review

    def _update_plot(self) -> None:
        if self.view.isVisible():
            self.view.show_score(self.score)

    def _rename(self) -> None:
        name, before = self.sample.currentText().strip(), self._sample
        if self._field is None or name == before:
            return
        self._sample = name  # A question takes the focus, which would ask it again.
        samples = self.session.review.samples()
        mates = samples.get(before, [])
        question = f"Rename all {len(mates)} fields of '{before}'? No moves only the one in view."
        together = len(mates) > 1 and name and name not in samples and self.confirm(question)
        for field in mates if together else [self._field]:
            field.sample, field.unsaved = name or None, True
        self.sample.clearFocus()
        self.update_score()

    def drop_field(self) -> None:
        if self._field is None:
            raise InputError("No field is counted yet.")
        if not self._field.unsaved or self.confirm("Drop this field, and lose its corrections?"):
            self.say(f"Dropped {_title(self._field)}. Count takes it in again.")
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
        self.session.review.require_fields()
        if folder := self.ask_folder("Folder for nuclei.csv and dots.csv"):
            taken = any((folder / name).exists() for name in ("nuclei.csv", "dots.csv"))
            if not taken or self.confirm(f"Replace nuclei.csv and dots.csv in {folder.name}?"):
                self.session.review.export(folder)
                self.say(f"Saved nuclei.csv and dots.csv in {folder.name}.")

    def save_review(self) -> None:
        self.session.review.require_fields().settings = self.assay.read()
        if path := self.ask_save("Save the review", "review.json", _REVIEWS):
            self.session.review.save(path)
            self.say(f"Saved {path.name}. Resume opens it again.")

    def open_review(self) -> None:
        question = "Open another review, and lose the unsaved corrections?"
        if self.session.review.unsaved and not self.confirm(question):
            return
        if path := self.ask_open("Open a review", _REVIEWS):
            resume(self.viewer, Review.load(path), path.parent)
            sources = self.session.sources.values()
            lost = [layers[0].name for layers in sources if STAND_IN in layers[0].metadata]
            advice = f" {', '.join(lost[:3])}: open the image and this review again for pictures."
            self.say(f"Opened {path.name}.{advice if lost else ''}")
            for field in self.session.review.fields[:1]:
                self._turn(field)


def _title(field: FieldReview) -> str:
    path, *moment = field.source.items()
    return ", ".join([Path(str(path[1])).name, *(f"{axis} {at}" for axis, at in moment)])
