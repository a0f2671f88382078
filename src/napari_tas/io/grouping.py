"""Files that hold one channel or one plane each, joined into fields."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import PurePath

from napari_tas.io import names
from napari_tas.io.settings import ReadSettings

MAX_GUESSED_CHANNELS = 8
_COLOUR_LETTERS = {"r": "red", "g": "green", "b": "blue"}


@dataclass(frozen=True, slots=True)
class Input:
    """One file, or the files that hold the `channels` of one field, plane after plane.

    `path` is the first file. `columns` go into its rows: the table's, the pattern's, well and
    site. `fault` says why it cannot be read. A `composite` shows again what channel files beside
    it hold.
    """

    path: str
    columns: dict[str, str] = field(default_factory=dict)
    channels: tuple[str, ...] = ()
    more_files: tuple[str, ...] = ()
    fault: str = ""
    composite: bool = False

    @property
    def files(self) -> tuple[str, ...]:
        return (self.path, *self.more_files)

    @property
    def planes(self) -> int:
        """How many files each channel has."""
        return len(self.files) // (len(self.channels) or 1)

    def with_columns(self, **columns: str) -> "Input":
        return replace(self, columns=self.columns | columns)


# The files of a field that is told by the key, each with its channel.
_Groups = dict[tuple[str, ...], dict[str, Input]]


def group(items: list[Input], settings: ReadSettings) -> list[Input]:
    """`items` in their order, with what their names tell, and channel files joined."""
    groups: _Groups = {}
    if settings.file_pattern:
        items, groups = _by_pattern(items, settings.file_pattern)
    items = [_with_well(item) for item in items]
    if not settings.group_channels:
        return items
    if not groups:
        groups = _by_number(items)
        taken = {item.path for members in groups.values() for item in members.values()}
        groups |= _by_stain([item for item in items if item.path not in taken])
    return _stacked(_joined(items, groups)) if groups else items


def _split(path: str) -> tuple[str, str]:
    folder, name = os.path.split(path)
    return folder, name.rpartition(".")[0].removesuffix(".ome")


def _key(item: Input, blanked: str) -> tuple[str, ...]:
    """Files whose rows differ, such as in class, are not one field."""
    stated = (value for name, value in item.columns.items() if name.lower() != "channel")
    return (_split(item.path)[0], blanked, item.path.rpartition(".")[2].lower(), *stated)


def _with_well(item: Input) -> Input:
    columns = item.columns
    if "well" not in columns:
        found = names.well_and_site(_split(item.path)[1])
        columns = columns | {name: value for name, value in found.items() if name not in columns}
    elif position := names.well_position(columns["well"]):
        columns = columns | {"well": names.well_name(*position)}
    return item if columns == item.columns else replace(item, columns=columns)


def _by_pattern(items: list[Input], pattern: str) -> tuple[list[Input], _Groups]:
    expression = names.compile_pattern(pattern)
    named, groups = [], defaultdict[tuple[str, ...], dict[str, Input]](dict)
    for item in items:
        path = PurePath(item.path).as_posix()
        if found := expression.search(path):
            parts = found.groupdict()
            channel = parts.pop("channel", None)
            item = replace(item, columns=parts | item.columns)
            if channel:
                blanked = f"{path[: found.start('channel')]}*{path[found.end('channel') :]}"
                folder, stem = _split(blanked)
                groups[(folder, stem, *_key(item, "")[2:])][channel] = item
        elif not item.fault:
            item = replace(item, fault=f"Its name does not fit the file pattern '{pattern}'.")
        named.append(item)
    return named, groups


def _by_number(items: list[Input]) -> _Groups:
    groups: _Groups = defaultdict(dict)
    for item in items:
        if found := names.numbered_channel(_split(item.path)[1]):
            groups[_key(item, found[0])][found[1]] = item
    return _in_folders_with_fields(groups)


def _by_stain(items: list[Input]) -> _Groups:
    """Names that differ in one word: all of them usual stains, or one a nuclear stain."""
    groups: _Groups = {
        _key(item, blanked): {}
        for item in items
        for blanked, word in names.words(_split(item.path)[1])
        if names.is_stain(word)
    }
    for item in items if groups else ():
        for blanked, word in names.words(_split(item.path)[1]):
            if not names.NO_CHANNEL.fullmatch(word) and (key := _key(item, blanked)) in groups:
                groups[key][word] = item
    taken: set[str] = set()
    fields: _Groups = {}
    # Larger groups first: a name such as GFP_1_DAPI has more than one stain in it.
    for key, members in sorted(groups.items(), key=lambda entry: _rank(entry[1])):
        paths = {item.path for item in members.values()}
        if _are_channels(members) and not paths & taken:
            fields[key] = {_COLOUR_LETTERS.get(w.lower(), w): item for w, item in members.items()}
            taken |= paths
    return _in_folders_with_fields(fields)


def _rank(members: dict[str, Input]) -> tuple[bool, int]:
    return not any(map(names.NUCLEAR_STAIN.fullmatch, members)), -len(members)


def _are_channels(words: Iterable[str]) -> bool:
    return any(map(names.NUCLEAR_STAIN.fullmatch, words)) or all(map(names.is_stain, words))


def _in_folders_with_fields(groups: _Groups) -> _Groups:
    """Drop groups that are too large to be channels, and lone files with no field beside them."""
    groups = {key: each for key, each in groups.items() if len(each) <= MAX_GUESSED_CHANNELS}
    used = {(key[0], name) for key, each in groups.items() if len(each) > 1 for name in each}
    return {key: each for key, each in groups.items() if (key[0], next(iter(each))) in used}


def _joined(items: list[Input], groups: _Groups) -> list[Input]:
    kinds: dict[str, Counter[frozenset[str]]] = defaultdict(Counter)
    for key, members in groups.items():
        kinds[key[0]][frozenset(members)] += 1
    usual = {
        folder: max(counts, key=lambda kind: (counts[kind], len(kind)))
        for folder, counts in kinds.items()
    }
    field_of = {item.path: key for key, members in groups.items() for item in members.values()}
    stems = {(key[0], _bare(key[1])) for key in groups}
    joined, done = [], set()
    for item in items:
        key_ = field_of.get(item.path)
        if key_ is None:
            folder, stem = _split(item.path)
            is_copy = bool(stems) and (folder, _bare(names.COMPOSITE.sub("", stem))) in stems
            joined.append(replace(item, composite=True) if is_copy else item)
        elif key_ not in done:
            done.add(key_)
            joined.append(_field(item, groups[key_], usual[key_[0]]))
    return joined


def _bare(stem: str) -> str:
    return re.sub(r"[\W_]+", " ", stem).strip()


def _field(item: Input, members: dict[str, Input], usual: frozenset[str]) -> Input:
    channels = sorted(members, key=names.natural_order)
    if {*channels} <= {*_COLOUR_LETTERS.values()}:
        channels.reverse()  # Red, green, blue, as in a colour image.
    first, *others = (members[channel].path for channel in channels)
    fault = ""
    if {*channels} < usual:
        missing = ", ".join(sorted(usual - {*channels}))
        fault = f"The file of its channel {missing} is missing: the fields beside it have one."
    columns = {name: value for name, value in item.columns.items() if name.lower() != "channel"}
    return Input(first, columns, tuple(channels), tuple(others), fault)


def _stacked(fields: list[Input]) -> list[Input]:
    """Planes as one field: taken one by one, they would count each nucleus many times."""
    stacks: dict[object, dict[int, Input]] = defaultdict(dict)
    for item in fields:
        found = names.numbered_plane(_split(item.path)[1]) if item.channels else None
        blanked, plane = found or ("", 0)
        stacks[(*_key(item, blanked), item.channels) if found else item.path][plane] = item
    return [_stack(planes) for planes in stacks.values()]


def _stack(planes: dict[int, Input]) -> Input:
    numbers = sorted(planes)
    first = planes[numbers[0]]
    fault = first.fault
    if len({after - before for before, after in pairwise(numbers)}) > 1:
        fault = "Files of some of its planes are missing: their numbers have a gap."
    files = [file for number in numbers for file in planes[number].files]
    return replace(first, more_files=tuple(files[1:]), fault=fault)
