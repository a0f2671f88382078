"""Counting with our own detection, in one field or in all that are open."""

from collections.abc import Callable, Sequence
from weakref import WeakKeyDictionary

from napari.layers import Labels
from qtpy.QtWidgets import QWidget

from napari_tas.batch.settings import FishBatchSettings
from napari_tas.core.errors import InputError, describe
from napari_tas.core.jobs import Job, Progress
from napari_tas.fish.review.field import FieldReview
from napari_tas.fish.scoring.settings import ScoreSettings
from napari_tas.fish.settings import FishSettings
from napari_tas.io.saved_settings import SavedSettings
from napari_tas.plugin.fish.count import count_image_job, load_dot_model
from napari_tas.plugin.fish.images import blend_channels, positions_of
from napari_tas.plugin.fish.session import Session
from napari_tas.plugin.widgets.base import JobWidget
from napari_tas.plugin.widgets.controls import (
    LayerChoice,
    column,
    combo,
    folded,
    labelled,
    row,
)
from napari_tas.plugin.widgets.fish.choices import ChannelChoice, Choice
from napari_tas.plugin.widgets.form import SettingsForm

# Takes the new fields, once they are in the session, and why any others were left out.
Counted = Callable[[Sequence[FieldReview], Sequence[str]], object]


def _each(jobs: Sequence[Job[FieldReview]]) -> Job[list[FieldReview | Exception]]:
    """One field's fault does not lose the others."""
    outcomes: list[FieldReview | Exception] = []
    for done, job in enumerate(jobs):
        step = Progress(f"Counting field {done + 1} of {len(jobs)}", done, len(jobs))
        try:
            while True:
                yield step
                next(job)
        except StopIteration as end:
            outcomes.append(end.value)
        except Exception as error:
            outcomes.append(error)
    return outcomes


class CountPanel(QWidget):
    """Finds nuclei and dots in images."""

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
        self._stain_of: WeakKeyDictionary[Labels, object] = WeakKeyDictionary()
        self.model = combo("A model from Train dot classifier, which tells dots from artefacts.")
        self.model.activated.connect(self._pick_model)
        self.form = SettingsForm(FishSettings, omit=("nuclear", "probe"))
        self.count_button = host.button("Count", "Count this field; corrections stay.", self.count)
        self.all_button = host.button(
            "Count all open fields", "Count each open image with these channels.", self.count_all
        )
        save = host.button("Save settings…", "For napari-tas fish --settings.", self.save_settings)
        column(
            self.channels,
            row(self.count_button, self.all_button),
            labelled({"Nuclei": self.nuclei, "Dot model": self.model}),
            folded("Settings", self.form, save),
            on=self,
        )

    def count(self) -> None:
        choice, nuclei = self.channels.chosen(), self.nuclei.layer
        if nuclei is not None and not self._may_use(nuclei, choice):
            return

        def done(field: FieldReview) -> None:
            self._add(field, choice)
            if nuclei is not None:
                self._stain_of[nuclei] = choice.layers[0].unique_id
            self._counted([field], [])

        self._host.start(self._job(choice), done)

    def _may_use(self, nuclei: Labels, choice: Choice) -> bool:
        """Nuclei stay chosen when the next field is opened, and would fit its grid as well."""
        stain = choice.layers[0]
        return self._stain_of.get(nuclei) in (None, stain.unique_id) or self._host.confirm(
            f"'{nuclei.name}' were the nuclei of another image. Use them for '{stain.name}' too?"
        )

    def count_all(self) -> None:
        if self.nuclei.layer is not None:
            raise InputError("Your nuclei fit one field. Press Count, or choose 'find them'.")
        choices, faults = self.channels.every_field()
        jobs = [
            (choice, self._job(choice, position))
            for choice in choices
            for position in positions_of(choice.layers[0], self.channels.stack_axes.value)
        ]

        def done(outcomes: list[FieldReview | Exception]) -> None:
            fields = []
            for outcome, (choice, _) in zip(outcomes, jobs, strict=True):
                try:
                    if isinstance(outcome, Exception):
                        raise outcome
                    self._add(outcome, choice)
                    fields.append(outcome)
                except Exception as error:
                    faults.append(f"{choice.layers[0].name}: {describe(error)}")
            self._counted(fields, faults)

        self._host.start(_each([job for _, job in jobs]), done)

    def _job(self, choice: Choice, position: int | None = None) -> Job[FieldReview]:
        return count_image_job(
            self._host.viewer,
            choice.layers,
            self.nuclei.layer,
            self._session.model,
            self.channels.stack_axes.value,
            self.form.read(**choice.channels),
            position,
        )

    def _add(self, field: FieldReview, choice: Choice) -> None:
        self._session.add(field, choice.layers, self._host.confirm)
        blend_channels(choice.layers, field)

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
