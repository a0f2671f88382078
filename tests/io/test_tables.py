import pandas as pd
import pytest

from napari_tas import InputError
from napari_tas.io.tables import numbers, read_table, write_table


@pytest.mark.parametrize(
    "text",
    [
        'well,dose,name\nA1,0.5,"ü, 2"\n007,,b\n',
        "\ufeffWell;Dose;name\r\nA1;0,5;ü, 2\r\n007;;b\r\n;;\r\n",
        "Plate 1, Monday, again, late\n\n WELL \tdose\tname\t\nA1\t0.5\tü, 2\t\n\n007\t\tb",
        'sep=,\n,well,dose,name\n0,A1, 0.5, "ü, 2"\n1,007,,b\n',
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text.encode())
    table = read_table(tmp_path / "t.csv", ["well"], optional=["dose"])
    assert table[["well", "name"]].to_dict("list") == {"well": ["A1", "007"], "name": ["ü, 2", "b"]}
    assert numbers(table, "dose", "t").fillna(-1).tolist() == [0.5, -1]


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        (b"", "is empty"),
        (b"row,n\nA,1\n", "no column well"),
        (b"well,n,Well\nA1,1,A2\n", "two columns"),
        (b"well,n\nA1,1\nA2,1,5\n", "line 3"),
        (b"well,n,\nA1,1,\nA2,1,5\n", "line 3"),
        (b"well,n\n\xfc,1\n", "UTF-8"),
        (b"well;n\n\nA1;1,234\n", "line 3: n is '1,234'"),
    ],
)
def test_faults_name_their_cause(tmp_path, content, fault):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(InputError, match=fault):
        numbers(read_table(tmp_path / "t.csv", ["well"]), "n", "t")


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_formulas_stay_text_and_come_back(tmp_path, name):
    names = ["=1+1", "@a", "-/-", "-3", "plain"]
    write_table(pd.DataFrame({"=name": names, "n": -1.5}), tmp_path / name)
    assert read_table(tmp_path / name).to_dict("list") == {"=name": names, "n": ["-1.5"] * 5}
    if name == "t.csv":
        cells = [line.split(",")[0] for line in (tmp_path / name).read_text().splitlines()]
        assert cells == ["'=name", "'=1+1", "'@a", "'-/-", "-3", "plain"]
