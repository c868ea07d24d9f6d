import json
from pathlib import Path

import pytest

from treesearch.cli import main

MEMBERS = {"a": "id,p/1,.1/2,.4/3,.2/4,.3", "b": "id,target/4,.2/3,.6/2,.3/1,.5"}
TRUTH = "id,y/1,0/2,1/3,0/4,1"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Writes files, in which / ends a row, and runs combine."""
    monkeypatch.chdir(tmp_path)

    def run(command, **files):
        for name, text in files.items():
            Path(f"{name}.csv").write_text(text.replace("/", "\n") + "\n")
        status, captured = main(["combine", *command.split()]), capsys.readouterr()
        return status, captured.out.split(), captured.err

    return run


@pytest.mark.parametrize(
    ("text", "options", "expected", "said"),
    [
        ("a:1,b:1,truth/0.01,0.02,0", "mean", "0", ""),
        ("a:0,b:1/0.1,0.7", "mean", "1", ""),
        ("a,b,fold/0.1,0.2,1/0.9,0.6,2", "mean", "0 1", "'fold'"),
        ("a,b,truth/0.1,0.2,bad/0.9,0.6,good", "mean", "bad good", "probability of 'good'"),
        ("a,b/0.1,0.2/0.9,0.6", "mean --classes good,bad", "good bad", ""),
        ("a:bad,b:bad,y/.1,.1,good/.3,.2,bad", "mean --threshold .2", "good bad", "'bad' where"),
        ("a,b/0.1,0.2/0.3,0.2", "mean --metric [[0,1],[4,0]]", "0 1", ""),
        ("a:x,a:y,week/0.1,0.9,3", "mean", "y", "'week'"),
        ("forest,bayes,note/dog,fox,checked", "plurality --header", "dog", "'note'"),
        ("a,b,seen/x,x,ok/y,y,ok", "plurality --header", "x y", "'seen'"),
        ("a,b,c/True,TRUE,False", "plurality --header", "True", ""),
        ("a,b,c/True,1,0/False,0,1", "plurality --header", "True False", ""),
        ("a:0.0,a:1.0,truth/0.8,0.2,0.0/0.3,0.7,1.0", "mean", "0 1", ""),
        ("a,b,churned/0.4,0.4,1/0.6,0.7,0", "mean", "1 0", "'churned' votes"),
        ("a,b,weight/0.4,0.4,0.9/0.6,0.7,0.1", "mean", "1 0", "'weight' votes"),
        ("a,b,c/007,007,12/12,12,007/010,010,010", "plurality", "007 12 010", ""),
        ("a,b,c/007,007,7/7,7,007", "plurality", "007 7", "looks like '007'"),
        ("a:007,a:012,truth/0.8,0.2,007/0.3,0.7,012", "mean", "007 012", ""),
        ("a,b,c/x,y,y/x,x,y/,,/,,", "plurality --header", "y x", ""),
    ],
)
def test_the_forms_of_one_file(run, text, options, expected, said):
    status, out, err = run(f"f.csv --rule {options}", f=text)
    assert (status, out) == (0, expected.split())
    assert said in err
    assert said or "warning" not in err


def test_files_are_matched_by_id(run):
    out = run("a.csv b.csv --id id --rule mean --proba --json", **MEMBERS)[1]
    chances = [row[1] for row in json.loads("".join(out))["probabilities"]]
    assert chances == pytest.approx([0.3, 0.35, 0.4, 0.25])
    files = {"a": "cat,dog/.9,.1/.4,.6", "b": "prediction,p(dog),p(cat)/dog,.6,.4/dog,.7,.3"}
    assert run("a.csv b.csv --rule mean", **files)[1] == ["cat", "dog"]


def test_select_save_and_apply(run):
    fit = "a.csv b.csv t.csv --id id --rule mean --select --metric f1 --threshold tuned --truth y"
    status, out, err = run(f"{fit} --save r.json", t=TRUTH, **MEMBERS)
    assert (status, out) == (0, ["0", "1", "0", "1"])
    assert "Selected a, with f1 1" in err
    assert run("n.csv --load r.json", n="b,a,other/.9,.24,x/.1,.26,y")[1] == ["0", "1"]
    assert run("a=n.csv --load r.json", n="id,p/1,.24/2,.26")[1] == ["0", "1"]
    assert run("a.csv --load r.json")[1] == ["0", "1", "0", "1"]
    assert "member 'a'" in run("n.csv --load r.json", n="b,c/.1,.2")[2]


def test_a_negative_score_of_a_selection_keeps_its_sign(run):
    text = "a,b,truth/x,y,x/x,y,x/y,x,y/x,x,y"
    said = run("f.csv --rule plurality --select --metric [[-1,0],[0,-1]]", f=text)[2]
    assert "Selected a, with cost -0.75" in said


def test_a_saved_dynamic_rule_finds_its_features(run):
    text = "a,b,size,truth/x,y,1,x/x,y,2,x/x,y,8,y/x,y,9,y"
    run("f.csv --rule knora-u --set k=1 --feature size --save r.json", f=text)
    assert run("n.csv --load r.json", n="size,b,a/7,y,x/0,y,x")[1] == ["y", "x"]


@pytest.mark.parametrize(
    ("command", "other", "cause"),
    [
        ("a.csv b.csv --rule mean", "", "--id id"),
        ("a.csv c.csv --rule mean", "p/.1/.2", "c.csv has 2 rows"),
        ("a.csv c.csv --rule mean --id id", "id,p/1,.1/1,.2", "'1' again"),
        ("a.csv c.csv --rule mean --id id", "id,p/1,.1/2,.2", "no row with the id '3'"),
        ("a.csv c.csv --rule mean --id id", "p/.1", "no column 'id'"),
        ("a.csv c.csv --rule mean", "p,q/.1,1/.1,2/.1,3/.1,4", "sum to 1"),
        ("a.csv c.csv --rule mean --id id", "id/1/2/3/4", "c.csv has no column of predictions"),
        ("a.csv c.csv --rule mean", "p/.1/.2/1.5/.3", "'c' has '1.5'"),
        ("a.csv c.csv --rule mean", "p/.1/.2/oops/.3", "'c' has 'oops'"),
        ("a.csv a.csv --rule mean", "", "NAME=FILE"),
        ("c.csv --rule mean", "a:bad,b:bad/.1,.2", "--classes"),
        ("c.csv --rule mean --select", "a,b/.1,.2", "--truth"),
        ("c.csv --rule mean --metric mse", "a,b,y/.1,.2,0/.3,.3,1", "mse"),
        ("a.csv --load a.csv", "", "not a saved rule"),
        ("a.csv --load r.json --rule mean", "", "cannot go with --load"),
        ("a.csv --save r.json", "", "needs --rule"),
    ],
)
def test_bad_input(run, command, other, cause):
    status, out, err = run(command, c=other, **MEMBERS)
    assert (status, out) == (2, [])
    assert cause in err


def test_ids_match_with_or_without_leading_zeros(run):
    files = {"a": "id,p/01,.1/02,.9", "b": "id,p/2,.8/1,.3"}
    assert run("a.csv b.csv --id id --rule mean", **files)[:2] == (0, ["0", "1"])
