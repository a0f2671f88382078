import pytest

import napari_tas as nt
from support.counts import counts

ROWS = "".join(f"{n};4;2\n" for n in range(1, 21))


@pytest.fixture
def typed(tmp_path):
    def score(text, **options):
        (tmp_path / "typed.csv").write_text(text, encoding="utf-8")
        return nt.score(tmp_path / "typed.csv", assay="her2", **options)

    return score


@pytest.mark.parametrize(
    "text",
    [
        "Cell;count_HER2;count_CEP17\n" + ROWS,
        "\ufeffCase 12; read on Monday; by AB; room 4\n\nCell;Count her2;COUNT_CEP17\n" + ROWS,
        "Cell;HER2;CEP17\n" + ROWS.replace(";4;", ";4,0;"),
        "Cell;HER2;CEP17\n" + ROWS + "21;;\n22;;\nTotal:;80;40\nMean;4,0;2,0\n",
        "Cell;HER2;CEP17;Exclude?\n" + ROWS.replace("\n", ";No\n") + "21;many;;x\n",
        "Cell;HER-2 count;CEP 17;Included\n" + ROWS.replace("\n", ";x\n") + "21;9;1;\n",
        "path;HER2;CEP17\n" + ROWS + "Total;80;40\n",
    ],
)
def test_typed_tables_give_the_same_score(typed, text):
    (score,) = typed(text)
    assert (score.group, score.nuclei, score.estimates[0].numerator) == (1, 20, 80)


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("21;2.5;2\n", "Line 22: her2 is '2.5'"),
        ("21;-1;2\n", "Line 22: her2 is '-1'"),
        ("21;>20;2\n", "Line 22: her2 is '>20'"),
        ("21;4;\n", "Line 22: cep17 is ''"),
        (";80;40\n", "Line 22: these are the sums"),
        ("Patient B;;\n" + ROWS, "Line 22: her2 is ''"),
    ],
)
def test_what_is_no_count_is_refused_with_its_line(typed, extra, message):
    with pytest.raises(nt.InputError, match=message):
        typed("Cell;HER2;CEP17\n" + ROWS + extra)


def test_a_row_for_each_pattern_is_not_taken_for_a_nucleus(typed):
    rows = "".join(f"{her2};2;{90 if her2 == 2 else 1}\n" for her2 in range(1, 22))
    with pytest.raises(nt.InputError, match="'number of cells' seems to say how many"):
        typed("HER2;CEP17;Number of cells\n" + rows)
    assert typed("Cells;HER2;CEP17\n" + ROWS)[0].nuclei == 20


def test_reasons_that_differ_in_spelling_alone_are_one():
    (score,) = nt.score(counts("a", (4, 2)).assign(excluded=["Border", "border.", "x", "No"]))
    assert (score.nuclei, score.excluded) == (1, {"border": 2, "no reason given": 1})


def test_roles_are_never_guessed():
    table = counts("red green", (20, 2, 6))
    with pytest.raises(nt.InputError, match="--role HER2=PROBE --role CEP17=PROBE"):
        nt.score(table, assay="her2")
    with pytest.raises(nt.InputError, match="no counts of CEP17"):
        nt.score(table, assay="her2", role={"HER2": "green"})
    with pytest.raises(nt.InputError, match="a different probe"):
        nt.score(table, assay="her2", role={"HER2": "red", "CEP17": "red"})
    assert nt.score(table, assay="her2", role={"her2": "green", "CEP17": "red"})[0].group == 1


@pytest.mark.parametrize(
    ("column", "first", "second", "options", "names"),
    [
        ("sample", "01", "001", {}, ["01", "001"]),
        ("path", "run/a/1.tif", "run\\b\\1.tif", {}, ["a", "b"]),
        ("path", "a/img/1.tif", "b/img/1.tif", {}, ["a/img", "b/img"]),
        ("path", "run/p1_f1.tif", "run/p2_f1.tif", {"sample_pattern": "(.*)_f"}, ["p1", "p2"]),
        ("File", "a/1.tif", "b/1.tif", {}, ["a", "b"]),
        ("Patient", "a", "b", {"sample_column": "Patient"}, ["a", "b"]),
    ],
)
def test_samples_are_never_pooled(column, first, second, options, names):
    table = counts("HER2 CEP17", (20, 8, 2), (20, 2, 2))
    table[column] = [first] * 20 + [second] * 20
    scores = nt.score(table, assay="her2", **options)
    assert [(each.sample, each.group) for each in scores] == list(zip(names, (1, 5), strict=True))


def test_fields_of_one_folder_are_one_sample():
    table = counts("HER2 CEP17", (20, 8, 2)).assign(path=["a/1.tif", "a/2.tif"] * 10)
    (score,) = nt.score(table, assay="her2")
    assert (score.group, score.files) == (1, ["a/1.tif", "a/2.tif"])


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ({"Patient ID": ["a", "b"]}, "--sample-column"),
        ({"patient": ["a", "b"], "path": ["run/1.tif", "run/2.tif"]}, "--sample-column"),
        ({"sample": ["a", ""]}, "every row"),
        ({"path": ["a/1.tif", ""]}, "every row"),
    ],
)
def test_unclear_samples_are_refused(column, message):
    with pytest.raises(nt.InputError, match=message):
        nt.score(counts("a", (2, 2)).assign(**column))


def test_probes_of_the_sex_chromosomes_are_not_taken_for_positions():
    (score,) = nt.score(counts("X Y", (3, 2, 0)).assign(x=7.5, y=9.5))
    assert score.patterns[0].name == "2 X, 0 Y"
