"""What file names tell: channel, well, site, and whatever the user's pattern names."""

import re
from collections.abc import Iterator
from functools import lru_cache

from napari_tas.core.errors import InputError

MAX_WILDCARDS = 10

NUCLEAR_STAIN = re.compile(r"dapi|hoechst\d*|draq\d?", re.IGNORECASE)
COMPOSITE = re.compile(r"merged?|overlay|composite|rgb|combined", re.IGNORECASE)
# A short number counts images; one of three digits may be a wavelength.
NO_CHANNEL = re.compile(
    rf"{COMPOSITE.pattern}|masks?|labels?|seg|segmentation|outlines?|thumb\w*|\d\d?|0\d+",
    re.IGNORECASE,
)
_STAIN = re.compile(
    r"dapi|hoechst\d*|draq\d?|fitc|tritc|texasred|txred|cy[2-7]|e?[gyrcb]fp|mcherry"
    r"|(af|alexa)\d{3}|(spectrum)?(red|green|blue|orange|aqua|gold)|[rgb]",
    re.IGNORECASE,
)
_WORD = re.compile(r"[^\W_]+")
# Each finds the channel's number, and whatever else differs between the files of a field.
_NUMBERED = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(?<=_)(?P<channel>w\d)(?:[0-9A-F]{8}-[0-9A-F-]{27})?(?=_|$)",  # ImageXpress
        r"(?<=_)w\d(?P<channel>[a-z][^_]*)",  # MetaMorph: _w1DAPI
        r"(?<=[-_ ])(?P<channel>ch(?:annel)?\d{1,2})(?=sk\d|[-_ .]|$)",  # Harmony, LAS X
        r"(?-i:^(?P<channel>C\d)(?=-\D))",  # ImageJ's Split Channels
        r"(?<=\df\d\d)(?P<channel>d\d)$",  # Cellomics
        r"(?<=[( ]wv )(?P<channel>[^)]+)(?=\)$)",  # IN Cell
    )
]
_PLANE = re.compile(r"(?<=[-_ ][zZ])\d\d+(?=[-_ ]|$)|(?<=f\d\dp)\d\d(?=-ch)")
_HARMONY_WELL = re.compile(r"r(\d\d)c(\d\d)f\d")
_WELL = re.compile(r"(?:^|[\W_]|[Ww]ell)([A-P])(?: - )?(\d\d)(?=$|[\W_]|f\d\d)")
_SITE = re.compile(r"(?:(?:^|[\W_])(?:s|f|(?:site|field|fld|fov)[ _]?)|(?<=\d\d)f)(\d+)", re.I)


@lru_cache(maxsize=8)
def compile_pattern(pattern: str) -> re.Pattern[str]:
    """A pattern such as ``{sample}_*_{channel}`` as an expression for the end of a path."""
    parts = re.split(r"(\{\w+\}|\*+)", pattern.strip().replace("\\", "/"))
    wildcards = parts[1::2]
    words = [part[1:-1].lower() for part in wildcards if part.startswith("{")]
    if not words or len({*words}) < len(words) or not all(map(str.isidentifier, words)):
        raise InputError(
            f"The file pattern '{pattern}' must name parts of a file's name in braces, each "
            "once, as in {sample}_*_{channel}."
        )
    if len(wildcards) > MAX_WILDCARDS:
        raise InputError(f"The file pattern has over {MAX_WILDCARDS} open parts. Use fewer.")
    parts[::2] = map(re.escape, parts[::2])
    # A star takes all that it can, so that *_{channel} finds the last word.
    parts[1::2] = [
        f"(?P<{part[1:-1].lower()}>[^/]+?)" if part.startswith("{") else "[^/]*"
        for part in wildcards
    ]
    return re.compile(rf"(?:^|/){''.join(parts)}(?:\.ome)?(?:\.[a-z]\w{{1,5}})?$", re.IGNORECASE)


def numbered_channel(stem: str) -> tuple[str, str] | None:
    """The name without its channel, and the channel, where acquisition software numbered it."""
    for pattern in _NUMBERED:
        if found := pattern.search(stem):
            return f"{stem[: found.start()]}*{stem[found.end() :]}", found["channel"]
    return None


def numbered_plane(stem: str) -> tuple[str, int] | None:
    """The name without the number of its plane (``_z03``, Harmony's ``p03``), and that number."""
    found = _PLANE.search(stem)
    return (f"{stem[: found.start()]}*{stem[found.end() :]}", int(found[0])) if found else None


def words(stem: str) -> Iterator[tuple[str, str]]:
    """The name without each of its words in turn, and that word."""
    for found in _WORD.finditer(stem):
        yield f"{stem[: found.start()]}*{stem[found.end() :]}", found[0]


def is_stain(word: str) -> bool:
    return _STAIN.fullmatch(word) is not None


def well_and_site(stem: str) -> dict[str, str]:
    """The `well` (as B03) and `site` in a usual name; nothing where it has no well."""
    if found := _HARMONY_WELL.search(stem):
        well = well_name(int(found[1]) - 1, int(found[2]) - 1)
    elif wells := [each for each in _WELL.finditer(stem) if 1 <= int(each[2]) <= 24]:
        # In A01_F02 the second is a field; in P01_A01 the first is a plate.
        found = next((each for each in wells if each[1] != "P"), wells[0])
        well = found[1] + found[2]
    else:
        return {}
    site = _SITE.search(stem, found.end(2))
    return {"well": well} | ({"site": str(int(site[1]))} if site else {})


def well_name(row: int, column: int) -> str:
    """The name of a well, from its row and column counted from 0."""
    return f"{'A' * (row // 26)}{chr(ord('A') + row % 26)}{column + 1:02d}"


def well_position(name: str) -> tuple[int, int] | None:
    """The row and column, from 0, of a well written as B03, b3 or B-3."""
    found = re.fullmatch(r"(A?)([A-Z])[-_ /]*0*([1-9]\d?)", name.strip().upper())
    return (26 * len(found[1]) + ord(found[2]) - ord("A"), int(found[3]) - 1) if found else None


def natural_order(text: str) -> tuple[str, str]:
    """A sort key that puts 2 before 10, the same on every system."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), text.casefold()), text
