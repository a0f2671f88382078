"""Assays are TOML files: the built-in ones lie in ``assays/``, and a lab can write its own."""

import json
import tomllib
from pathlib import Path
from typing import ClassVar, Self

import tomli_w
from pydantic import Field, model_validator

from napari_tas.core.errors import InputError
from napari_tas.fish.scoring.rules import FUSED, Pairing, Rule, Share
from napari_tas.fish.scoring.settings import ScoreSettings
from napari_tas.io.atomic import PathLike, atomic_path
from napari_tas.io.documents import Document

MAX_ASSAY_BYTES = 2**20


class Assay(Document):
    """A rule, the roles of its probes, and where its thresholds come from."""

    KIND: ClassVar[str] = "assay"

    title: str
    source: str
    probes: list[str]
    min_nuclei: int = Field(ge=1)
    rule: Rule

    @model_validator(mode="after")
    def _rule_fits_probes(self) -> Self:
        names = {probe.strip().casefold() for probe in self.probes} - {FUSED, ""}
        if len(names) < len(self.probes):
            raise ValueError(f"probes need distinct names, other than '{FUSED}'")
        self.rule.check(self.probes)
        return self

    @property
    def pairing(self) -> Pairing | None:
        return self.rule.pairing if isinstance(self.rule, Share) else None

    @property
    def pairs(self) -> bool:
        """Whether scoring needs the positions of the dots."""
        return self.pairing is not None

    def describe(self, probes: list[str]) -> list[str]:
        """The rule in sentences."""
        fewest = [f"At least {self.min_nuclei} nuclei are needed."] if self.min_nuclei > 1 else []
        return [*self.rule.describe(probes), *fewest]

    def adjusted(self, settings: ScoreSettings) -> Self:
        """With the thresholds that `settings` overrides, which its source then mentions."""
        content, changed = self.model_dump(), []
        if settings.min_nuclei:
            content["min_nuclei"] = settings.min_nuclei
            changed.append("fewest nuclei")
        if settings.cutoff_percent:
            if not isinstance(self.rule, Share):
                raise InputError(f"The assay '{self.title}' takes no cut-off. Leave it unset.")
            content["rule"]["cutoff_percent"] = f"{settings.cutoff_percent:.10g}"
            changed.append("cut-off")
        if settings.pair_distance:
            if not self.pairs:
                raise InputError(f"The assay '{self.title}' pairs no signals. Unset the distance.")
            pairing = Pairing(distance=settings.pair_distance, unit=settings.pair_unit)
            content["rule"]["pairing"] = pairing
            changed.append("pair distance")
        if changed:
            content["source"] += f" Set by the user: {', '.join(changed)}."
        return self.model_validate(content)

    def save(self, path: PathLike) -> None:
        content = {"format": f"napari-tas {self.KIND}", "version": self.VERSION}
        with atomic_path(path) as draft, draft.open("wb") as file:
            tomli_w.dump(content | self.model_dump(exclude_none=True), file)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        file = Path(path)
        if file.stat().st_size > MAX_ASSAY_BYTES:
            raise InputError(f"{file} is over {MAX_ASSAY_BYTES >> 20} MB: not an assay file.")
        try:
            content = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        except (ValueError, RecursionError) as error:
            raise InputError(f"{file} is not an assay file in UTF-8 TOML ({error}).") from None
        return cls.from_json(json.dumps(content, default=str), str(file))


def built_in_assays() -> dict[str, Path]:
    """The file of each assay that comes with the package, by name."""
    return {file.stem: file for file in sorted(Path(__file__).with_name("assays").glob("*.toml"))}


def load_assay(assay: PathLike) -> Assay:
    """A built-in assay by name, in any letter case, or an assay file.

    >>> load_assay("HER2").probes
    ['HER2', 'CEP17']
    """
    known = built_in_assays()
    file = known.get(str(assay).casefold(), Path(assay))
    if not file.is_file():
        raise InputError(
            f"There is no assay '{assay}'. Choose from {', '.join(known)}, or give an assay file."
        )
    return Assay.load(file)
