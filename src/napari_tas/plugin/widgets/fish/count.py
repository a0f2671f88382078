"""The two ways to count: with our detection, or in the user's own layers."""

from collections.abc import Callable, Sequence

from napari.layers import Labels
from qtpy.QtWidgets import QVBoxLayout, QWidget

from napari_tas.batch.settings import FishBatchSettings
from napari_tas.core.errors import InputError
from napari_tas.core.jobs import Job
from napari_tas.fish.review.field import FieldReview
from napari_tas.fish.scoring.settings import ScoreSettings
from napari_tas.fish.settings import FishSettings
from napari_tas.io.saved_settings import SavedSettings
from napari_tas.plugin.fish.count import count_image_job, count_layers_job, load_dot_model
from napari_tas.plugin.fish.images import blend_channels
from napari_tas.plugin.fish.session import Session
from napari_tas.plugin.widgets.base import JobWidget
from napari_tas.plugin.widgets.controls import LayerChoice, folded, labelled, row, text_label
from napari_tas.plugin.widgets.fish.choices import ChannelChoice, Choice, OwnLayersChoice, combo
from napari_tas.plugin.widgets.form import SettingsForm

Counted = Callable[[Sequence[FieldReview]], object]


def stack(page: QWidget, *parts: QWidget, stretch: QWidget | None = None) -> QWidget:
    """Lay `parts` out down `page`. Spare room goes to `stretch`, or stays below."""
    layout = QVBoxLayout(page)
    layout.setContentsMargins(2, 4, 2, 2)
    for part in parts:
        layout.addWidget(part, stretch=int(part is stretch))
    if stretch is None:
        layout.addStretch(1)
    return page


class CountPanel(QWidget):
    """Calls `counted` with the new fields, once they are in the session."""

    def __init__(
        self,
        host: JobWidget,
        session: Session,
        counted: Counted,
        scoring: Callable[[], ScoreSettings],
    ) -> None:
        super().__init__()
        self._host, self._session, self._counted, self._scoring = host, session, counted, scoring
        self.channels = ChannelChoice(host.viewer)
        self.nuclei = LayerChoice(
            host.viewer,
            Labels,
            "Nuclei of this field from another tool, in place of ours.",
            blank="find them",
            prefer=lambda layer: False,
        )
        self.model = combo("A model from Train dot classifier, which tells dots from artefacts.")
        self.model.activated.connect(self._pick_model)
        self.form = SettingsForm(FishSettings, omit=("nuclear", "probe"))
        self.count_button = host.button("Count", "Count this field; corrections stay.", self.count)
        self.all_button = host.button(
            "Count all open fields", "Count each open image with these channels.", self.count_all
        )
        save = host.button("Save settings…", "For napari-tas fish --settings.", self.save_settings)
        stack(
            self,
            self.channels,
            row(self.count_button, self.all_button),
            labelled({"Nuclei": self.nuclei, "Dot model": self.model}),
            folded("Settings", self.form, save),
        )

    def count(self) -> None:
        self._start([self.channels.chosen()], self.nuclei.layer)

    def count_all(self) -> None:
        if self.nuclei.layer is not None:
            raise InputError("Your nuclei fit one field. Press Count, or choose 'find them'.")
        self._start(self.channels.every_field(), None)

    def _start(self, choices: Sequence[Choice], nuclei: Labels | None) -> None:
        host, model, axes = self._host, self._session.model, self.channels.stack_axes.value
        jobs = [
            count_image_job(host.viewer, layers, nuclei, model, axes, self.form.read(**channels))
            for layers, channels in choices
        ]

        def run() -> Job[list[FieldReview]]:
            fields = []
            for job in jobs:
                fields.append((yield from job))
            return fields

        def done(fields: list[FieldReview]) -> None:
            for field, choice in zip(fields, choices, strict=True):
                self._session.add(field, choice.layers, host.confirm)
                blend_channels(choice.layers, field)
            self._counted(fields)

        host.start(run(), done)

    def show_model(self) -> None:
        loaded = [self._session.model.name] if self._session.model else []
        self.model.clear()
        self.model.addItems(["none", *loaded, "Load a model…"])
        self.model.setCurrentIndex(len(loaded))

    def _pick_model(self, index: int) -> None:
        with self._host.reporting():
            if index == 0:
                self._session.model = None
            elif index == self.model.count() - 1 and (
                path := self._host.ask_open("Load a dot model", "Models (*.tasmodel)")
            ):
                load_dot_model(path)
                self._session.model = path
                self._host.say("Press Count to use the model.")
        self.show_model()

    def save_settings(self) -> None:
        counting = self.form.read(**self.channels.chosen().channels)
        model = self._session.model and str(self._session.model)
        settings = FishBatchSettings.resolve(counting, model=model, **dict(self._scoring()))
        if path := self._host.ask_save("Save the settings", "fish.json", "Settings (*.json)"):
            SavedSettings.of(settings).save(path)
            self._host.say(f"Saved. Use them with napari-tas fish --settings {path.name}.")


class OwnLayersPanel(QWidget):
    """Calls `counted` with the new field, once it is in the session."""

    def __init__(self, host: JobWidget, session: Session, counted: Counted) -> None:
        super().__init__()
        self._host, self._session, self._counted = host, session, counted
        self.layers = OwnLayersChoice(host.viewer)
        self.count_button = host.button("Count", "Count the points per region.", self.count)
        hint = text_label(
            "Count Points layers from any tool in the regions of any Labels layer. The counts "
            "then follow as you add, move or delete points, or paint."
        )
        stack(self, hint, self.layers, self.count_button)

    def count(self) -> None:
        labels, points = self.layers.labels.layer, self.layers.chosen()

        def done(field: FieldReview) -> None:
            self._session.add(field, [labels], self._host.confirm)
            self._session.follow(field, labels, points)
            self._counted([field])

        self._host.start(count_layers_job(self._host.viewer, labels, points), done)
