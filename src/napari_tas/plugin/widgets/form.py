"""Controls made from a settings class."""

from collections.abc import Collection
from typing import Any, Generic, TypeVar

from magicgui import widgets
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QCheckBox, QGridLayout, QVBoxLayout, QWidget

from napari_tas.core.settings import (
    Settings,
    Shape,
    is_expert,
    shape_of,
    split_list,
    split_pairs,
)
from napari_tas.plugin.widgets.controls import folded, labelled

S = TypeVar("S", bound=Settings)


class SettingsForm(QWidget, Generic[S]):
    """One control for each field, with the expert ones folded away.

    Fields in `omit` get no control. Those in `sliders` get a slider, and are never folded.
    """

    changed = Signal()

    def __init__(
        self, settings: type[S], *, omit: Collection[str] = (), sliders: Collection[str] = ()
    ) -> None:
        super().__init__()
        self._settings = settings
        self.controls: dict[str, Any] = {}
        usual: dict[str, QWidget] = {}
        expert: dict[str, QWidget] = {}
        for name, field in settings.model_fields.items():
            if name in omit:
                continue
            control = _control(shape_of(settings, name), field.metadata, name in sliders)
            for part in (control.native, *control.native.findChildren(QWidget)):
                part.setToolTip(field.description)
            self.controls[name] = control
            section = expert if is_expert(settings, name) and name not in sliders else usual
            section[field.title or name.replace("_", " ").capitalize()] = control.native
        self.show_values({name: field.default for name, field in settings.model_fields.items()})
        for control in self.controls.values():
            control.changed.connect(lambda *_: self.changed.emit())

        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(labelled(usual))
        if expert:
            layout.addWidget(folded("Expert settings", labelled(expert)))

    def read(self, **omitted: Any) -> S:
        """The settings as shown, with values for omitted fields. Raises `InputError`."""
        shown = {
            name: _from_control(shape_of(self._settings, name), control.value)
            for name, control in self.controls.items()
        }
        return self._settings.resolve(**shown | omitted)

    def show_values(self, values: Settings | dict[str, Any]) -> None:
        for name, value in dict(values).items():
            if name in self.controls:
                self.controls[name].value = _to_control(shape_of(self._settings, name), value)


class _Ticks(QWidget):
    """Any number of choices, with the interface of a magicgui control."""

    changed = Signal()

    def __init__(self, choices: tuple[str, ...]) -> None:
        super().__init__()
        self._boxes = {choice: QCheckBox(choice) for choice in choices}
        layout = QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for index, box in enumerate(self._boxes.values()):
            layout.addWidget(box, *divmod(index, 3))
            box.toggled.connect(self.changed)

    @property
    def native(self) -> QWidget:
        return self

    @property
    def value(self) -> tuple[str, ...]:
        return tuple(choice for choice, box in self._boxes.items() if box.isChecked())

    @value.setter
    def value(self, chosen: Collection[str] | None) -> None:
        for choice, box in self._boxes.items():
            box.setChecked(choice in (chosen or ()))


def _is_typed(shape: Shape) -> bool:
    """Whether the field is a line of text, which unlike a spin box can be left empty."""
    return not shape.choices and (shape.item is str or shape.optional or bool(shape.container))


def _control(shape: Shape, limits: list[Any], slider: bool) -> Any:
    if _is_typed(shape):
        line = widgets.LineEdit()
        line.native.setPlaceholderText("automatic")
        return line
    if shape.container:
        return _Ticks(shape.choices)
    if shape.choices:
        automatic = [("automatic", None)] if shape.optional else []
        return widgets.ComboBox(choices=[*automatic, *((name, name) for name in shape.choices)])
    if shape.item is bool:
        return widgets.CheckBox()
    low, high = _bound(limits, ("ge", "gt"), -(10**9)), _bound(limits, ("le", "lt"), 10**9)
    if slider:
        return widgets.Slider(min=int(low), max=int(high))
    if shape.item is int:
        return widgets.SpinBox(min=low, max=high)
    box = widgets.FloatSpinBox(min=low, max=high, step=0.1)
    box.native.setDecimals(3)
    return box


def _bound(limits: list[Any], names: tuple[str, ...], default: float) -> float:
    found = (getattr(limit, name) for limit in limits for name in names if hasattr(limit, name))
    return next(found, default)


def _to_control(shape: Shape, value: Any) -> Any:
    if not _is_typed(shape):
        return value
    if value is None:
        return ""
    if shape.container is dict:
        return ", ".join(f"{name}={item}" for name, item in value.items())
    return ", ".join(map(str, value)) if shape.container else str(value)


def _from_control(shape: Shape, value: Any) -> Any:
    if not _is_typed(shape):
        return (value or None) if shape.optional else value
    if shape.optional and not value.strip():
        return None
    if shape.container is dict:
        return split_pairs(split_list(value))
    return split_list(value) if shape.container else value.strip()
