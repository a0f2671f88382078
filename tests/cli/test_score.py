import json

import pandas as pd
import pytest

from support.counts import counts


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_json_has_the_group(cli):
    counts("HER2 CEP17", (20, 5, 3)).to_csv("nuclei.csv", index=False)
    outcome = cli("score", "nuclei.csv", "--assay", "her2", "--json")
    assert (outcome.status, json.loads(outcome.out)["group"]) == (0, 4)


def test_each_sample_gets_a_score_and_a_report(cli, tmp_path):
    table = counts("red green", (20, 8, 2), (20, 2, 2)).assign(sample=["../A"] * 20 + ["a"] * 20)
    table.to_csv("both.csv", index=False)
    roles = ["--role", "HER2=red", "--role", "CEP17=green"]
    outcome = cli("score", "both.csv", "--assay", "her2", *roles, "--json", "--report", "out")
    result = json.loads(outcome.out)
    assert "group" not in result
    assert [sample["group"] for sample in result["samples"]] == [1, 5]
    assert len({path.parent.name.lower() for path in tmp_path.glob("out/*/report.html")}) == 2


def test_a_bad_table_is_named_and_the_others_are_scored(cli):
    counts("HER2 CEP17", (20, 8, 2)).to_csv("good.csv", index=False)
    counts("red green", (20, 8, 2)).to_csv("bad.csv", index=False)
    outcome = cli("score", "bad.csv", "good.csv", "--assay", "her2")
    assert outcome.status == 1
    assert "Group 1, positive" in outcome.out
    assert "bad.csv: There are no counts of HER2" in outcome.err


def test_a_derived_cutoff_gives_a_verdict(cli):
    normal = [counts("target", (n, 3), (200 - n, 2)).assign(sample=n) for n in (0, 1, 2)]
    pd.concat(normal).to_csv("normal.csv", index=False)
    counts("target", (7, 3), (193, 2)).to_csv("case.csv", index=False)
    assert cli("cutoff", "normal.csv", "--assay", "gain", "-o", "ours.toml").status == 0
    assert (
        "Positive: 3.5% of nuclei are abnormal (cut-off 3.11%)"
        in cli("score", "case.csv", "--assay", "ours.toml").out
    )


def test_an_assay_is_copied_for_editing_but_not_over_an_edited_one(cli):
    assert "HER2, CEP17" in cli("assays").out
    assert [cli("assays", "her2").status for _ in range(2)] == [0, 1]
