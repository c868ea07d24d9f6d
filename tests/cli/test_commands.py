import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from makers import noisy_table

import treesearch as ts
from treesearch.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command in a folder that holds data.csv, and returns its status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    X, y = noisy_table(0, 120, gaps=0.05)
    X.assign(kind=[f"k{label}" for label in y]).to_csv("data.csv", index=False)

    def run(command):
        status, captured = main(command.split()), capsys.readouterr()
        lines = [line for line in captured.err.splitlines() if not line.startswith("Compiling")]
        return status, captured.out, lines

    return run


@pytest.mark.parametrize(
    "command", ["predict t.json iris", "compress t.json iris --max-nodes 5 --output s.json"]
)
def test_an_option_for_files_is_not_dropped_in_silence_for_a_built_in_set(run, command):
    ts.grow(ts.datasets.load("iris")).save("t.json")
    status, _, said = run(f"{command} --ignore petal")
    assert status == 0
    assert "warning: iris is built in, so --ignore is not used; it is for files" in said


def test_a_setting_that_is_given_twice_draws_a_warning(run):
    _, _, said = run("prune iris --method ebp --set confidence=0.1 --set confidence=0.3")
    assert "warning: --set gives confidence twice, and only 0.3 is used" in said


def test_prune_save_and_predict(run):
    status, out, _ = run(
        "prune data.csv --save t.json --draw t.svg --graph g.svg --changes c.png --json"
    )
    data = ts.read("data.csv")
    tree = ts.prune(ts.grow(data), "ebp", train=data).tree
    wrong = int((tree.predict(data) != data.targets).sum())
    expected = {
        "rows": 120,
        "nodes": tree.n_nodes,
        "leaves": tree.n_leaves,
        "training_errors": wrong,
    }
    assert status == 0
    assert json.loads(out).items() >= expected.items()
    assert all(Path(name).stat().st_size > 1000 for name in ("t.svg", "g.svg", "c.png"))
    assert run("predict t.json data.csv")[1].split() == tree.predict(data).tolist()
    shares = json.loads(run("predict t.json data.csv --proba --json")[1])["probabilities"]
    assert shares == tree.predict_proba(data).tolist()


def test_prune_takes_settings_and_shows_other_forms(run):
    data = ts.read("data.csv")
    tree = ts.prune(ts.grow(data, min_leaf=5), ts.methods.ebp(0.01, graft=False), train=data).tree
    command = "prune data.csv --min-leaf 5 --set confidence=0.01 --set graft=false --show"
    assert run(f"{command} sql")[1] == ts.to_sql(tree) + "\n"
    of_k1 = ts.to_sql(tree, dialect="mysql", proba="k1")
    assert run(f"{command} sql --dialect mysql --proba k1")[1] == of_k1 + "\n"
    assert run(f"{command} sql --segment")[1] == ts.to_sql(tree, segment=True) + "\n"
    assert "--dialect is for SQL; add --show sql" in run(f"{command} text --dialect spark")[2][0]
    assert "must be one of 'standard'" in run(f"{command} sql --dialect oracle")[2][0]
    assert "refused: it loses" in run(f"{command} steps")[1]
    assert "mean squared error" in run("prune diabetes --method ccp-cv")[1]


def test_compare_prints_json_or_a_table_and_writes_files(run):
    status, out, err = run(
        "compare data.csv iris --methods rep,ebp --folds 3 --jobs 1 --json"
        " --csv r.csv --latex r.tex"
    )
    expected = ts.compare(["data.csv", "iris"], ["rep", "ebp"], folds=3)
    assert (status, err, json.loads(out)["results"]) == (0, [], expected.results)
    assert (Path("r.csv").read_text(), Path("r.tex").read_text()) == (
        expected.to_csv(),
        expected.to_latex(),
    )
    table = run("compare data.csv iris --methods rep,ebp --folds 3 --jobs 1")[1]
    assert ["iris", *(f"{100 * row['error']:.1f}" for row in expected.results[2:])] in map(
        str.split, table.splitlines()
    )


def test_compare_names_its_targets_and_reads_only_files_by_the_options(run):
    status, out, err = run("compare data.csv iris no.csv --target colour --methods pep --jobs 1")
    assert "The target is 'colour' for data; 'class' for iris." in out
    assert (status, err[-1]) == (2, "error: no.csv: no such file; check the path")


def test_a_drawing_can_stop_at_a_depth(run):
    run("prune iris --draw top.dot --draw-depth 1")
    assert Path("top.dot").read_text().count("->") == 2


def test_an_interrupt_that_python_drops_still_stops_the_command(run, monkeypatch):
    class Callback:
        def __del__(self):
            raise KeyboardInterrupt

    def compiling(*_):
        Callback()
        for _ in range(1000):
            time.sleep(0.01)

    monkeypatch.setattr("treesearch.interop.importing.models.open_model", compiling)
    Path("tree.json").write_text("{}")  # The command first looks whether it is a pickle.
    # A job in a shell's background starts with interrupts ignored.
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        assert run("predict tree.json data.csv")[0] == 130
    finally:
        signal.signal(signal.SIGINT, usual)


def test_a_users_method_joins_by_module_and_name(run):
    Path("own_methods.py").write_text(
        "import treesearch as ts\n"
        "stump = ts.Method([ts.Prune()], ts.LeafCost(lambda node: 1), ts.BottomUp())\n"
        "broken = ts.Method([ts.Prune()], lambda tree: 1 / 0, ts.BottomUp())\n"
    )
    assert json.loads(run("prune data.csv --method own_methods.py:stump --json")[1])["leaves"] == 1
    status, out, err = run(
        "compare data.csv --methods own_methods:stump,own_methods:broken --jobs 1 --json"
    )
    assert [(row["method"], row["leaves"]) for row in json.loads(out)["results"]] == [
        ("own_methods:stump", 1)
    ]
    assert (status, len(err)) == (1, 1)


@pytest.mark.parametrize("rows", ["x,y\n1,a\n", "x,y\n1,a\n2,a\n3,a\n4,b\n"])
def test_every_command_takes_tiny_files(run, rows):
    Path("tiny.csv").write_text(rows)
    assert (
        run("prune tiny.csv --method rep --save t.json --draw t.svg --graph g.svg --changes c.svg")[
            0
        ]
        == 0
    )
    assert set(run("predict t.json tiny.csv")[1].split()) == {"a"}
    status, out, _ = run("compare tiny.csv --jobs 1 --json")
    assert (status, len(json.loads(out)["results"])) == (0, 13)
    assert run("compare tiny.csv --methods pep --jobs 1 --report r.html")[0] == 0


def test_names_are_shown_literally_and_do_not_become_formulas(run):
    Path("odd[red].csv").write_text(
        "[bold]x,y\n" + "1,=1+1\n" * 3 + "5,\x1b[31mgröße\n" * 3, encoding="utf-8"
    )
    out = run("prune odd[red].csv --save t.json")[1]
    assert "[bold]x > 1: \\x1b[31mgröße" in out
    assert run("predict t.json odd[red].csv")[1].startswith("'=1+1\n")
    assert "odd[red]" in run("compare odd[red].csv --methods pep --jobs 1")[1]


def test_list_shows_what_rules_consume(run):
    assert ["bks", "labels", "trained"] in [
        line.split()[:3] for line in run("list")[1].splitlines()
    ]
    assert [row["name"] for row in json.loads(run("list --json")[1])["methods"]] == ts.names()


def test_combine_applies_and_compares_rules(run):
    Path("v.csv").write_text("a,b,c,truth\n" + "x,y,y,x\n" * 5 + "y,y,,y\n" * 5 + "x,y,y,\n")
    assert run("combine v.csv --rule plurality")[1].split() == ["y"] * 11
    assert run("combine v.csv --rule bks")[1].split() == ["x"] * 5 + ["y"] * 5 + ["x"]
    assert run("combine v.csv --rule unanimous --reject-label none")[1].split() == ["none"] * 11
    results = json.loads(run("combine v.csv --rules plurality,bks --folds 5 --jobs 1 --json")[1])[
        "results"
    ]
    assert {r["method"]: r["error"] for r in results} == {
        "best-member": 0,
        "plurality": 0.5,
        "bks": 0,
        "oracle": 0,
    }
    Path("s.csv").write_text("old:a,old:b,new:b,new:c\n0.2,0.8,0.9,0.1\n0.9,0.1,,\n")
    assert run("combine s.csv --rule mean")[1].split() == ["b", "a"]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("prune absent.csv", "absent.csv"),
        ("prune data.csv --target sort", "sort"),
        ("prune empty.csv", "empty"),
        ("prune ragged.csv", "line 3"),
        ("prune diabetes --method ebp", "continuous"),
        ("prune weighted.csv --weights w", "negative"),
        ("prune data.csv --method epb", "'ebp'"),
        ("prune data.csv --method nowhere:mine", "nowhere"),
        ("prune data.csv --set confidence=high", "confidence"),
        ("prune data.csv --colour", "--colour"),
        ("prune data.csv --draw tree.jpg", ".svg"),
        ("prune data.csv --draw no/tree.svg", "no folder"),
        ("prune data.csv --draw data.csv", "already uses"),
        ("prune data.csv --seed -1", "seed"),
        ("compare data.csv --folds 1", "folds"),
        ("compare data.csv --folds many", "--folds"),
        ("compare data.csv --jobs 0", "jobs"),
        ("compare diabetes --methods ebp", "classification only"),
        ("compare absent.csv", "absent.csv"),
        ("predict data.csv data.csv", "not a saved tree"),
        ("combine votes.csv --rule mean", "needs supports"),
        ("combine votes.csv --rule bks", "--truth"),
        ("combine votes.csv --rule majority", "--fallback"),
        ("combine votes.csv --rule knora-e", "--feature"),
        ("combine data.csv --rule plurality", "fractions"),
        ("combine coded.csv --rule bks", "none of which a member predicts"),
        ("prune data.csv --target kinds", "did you mean 'kind'"),
        ("prune data.csv --ignore 0,1", "one column to each"),
        ("shrink", "shrink"),
    ],
)
def test_bad_input_gives_one_line_and_leaves_old_files(run, command, cause):
    files = {
        "empty": "",
        "ragged": "a,b\n1,x\n2,y,z\n3,x\n",
        "weighted": "a,w,c\n1,1,x\n1,-2,y\n",
        "votes": "m1,m2\nx,y\ny,y\n",
        "coded": "m1,m2,Ground Truth\nx,y,0\ny,y,1\n",
    }
    for name, text in files.items():
        Path(f"{name}.csv").write_text(text)
    Path("old").write_text("precious")
    flag = {"prune": "--save", "compare": "--report"}.get(command.split()[0], "--output")
    status, out, err = run(f"{command} {flag} old")
    assert (status, out, len(err)) == (2, "", 1)
    assert cause in err[0]
    assert Path("old").read_text() == "precious"


def test_help_and_import_load_nothing_heavy():
    code = (
        "import sys, treesearch, combiners; from treesearch.cli import main; main(['--help']);"
        "main(['combine', '--help']);"
        "print({'numba', 'sklearn', 'pandas', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).endswith("set()\n")


@pytest.mark.parametrize("twin", ["Cat", "cat."])
def test_members_labels_that_look_alike_are_pointed_out(run, twin):
    Path("alike.csv").write_text(f"a,b,c\ncat,cat,{twin}\ndog,dog,dog\n")
    status, out, err = run("combine alike.csv --rule plurality --header")
    assert (status, out.split()) == (0, ["cat", "dog"])
    assert f"{twin!r}, which looks like 'cat'" in err[0]


def test_prune_takes_goals_as_the_estimator_does(run):
    data = ts.read("data.csv")
    cases = {
        "--metric auc --max-leaves 4": {"metric": "auc", "max_leaves": 4},
        "--method mdl --class-weight k1=4": {"method": "mdl", "class_weight": {"k1": 4}},
    }
    for options, settings in cases.items():
        assert run(f"prune data.csv {options} --save t.json")[0] == 0
        frame = noisy_table(0, 120, gaps=0.05)[0]
        wanted = ts.TreeClassifier(**settings).fit(frame, data.targets).predict(frame)
        assert ts.load("t.json").predict(data).tolist() == wanted.tolist()
    assert "in order: k0, k1, k2" in run("prune data.csv --costs [[0,1,1],[5,0,1],[1,1,0]]")[2][0]
    assert "standard_error" in run("prune data.csv --method ccp-cv --show curve --curve c.pdf")[1]
    assert json.loads(run("prune data.csv --target noise --json")[1])["method"] == "ccp-cv"


def test_compare_takes_settings_metrics_and_a_baseline(run):
    options = "--set confidence=0.01,0.5 --set mep.m=2 --metrics auc,log-loss --baseline mep"
    status, out, _ = run(f"compare data.csv --methods ebp,mep {options} --folds 3 --jobs 1 --json")
    methods = {"ebp confidence=0.01": ts.methods.ebp(0.01), "mep": ts.methods.mep(2)}
    methods["ebp confidence=0.5"] = ts.methods.ebp(0.5)
    study = ts.compare("data.csv", methods, metrics=["auc"], folds=3)
    found = {row["method"]: row["auc"] for row in json.loads(out)["results"]}
    assert (status, found) == (0, {row["method"]: row["auc"] for row in study.results})
    assert "the setting 'depth'" in run("compare iris --set depth=2")[2][0]
    assert run("compare iris wine --methods pep,mdl --folds 2 --jobs 1 --figures paper")[0] == 0
    assert {"ranks-error.pdf", "bias.svg", "search.pdf", "table-error.tex"} <= {
        p.name for p in Path("paper").iterdir()
    }
