import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.naive_bayes import GaussianNB

import combiners as cb
import treesearch as ts


def profile_of(data, classes):
    X = pd.DataFrame({"size": data.X[:, 0], "side": np.where(data.X[:, 1] > 1, "up", "down")})
    return cb.Profile.from_supports(data.supports, classes, members="abcde", X=X)


@pytest.mark.parametrize("name", cb.rules.RULES)
@pytest.mark.parametrize(("count", "seen"), [(2, 2), (3, 3), (3, 2), (2, 1)])
def test_every_rule_comes_back_the_same(draw, tmp_path, name, count, seen):
    classes, data = np.array(["z", "y", "x"][:count]), draw(classes=count, gaps=0.1)
    rule = cb.rule(name, ties="prior", fallback=cb.rule("bks", reject_label="?"))
    fitted = rule.fit(profile_of(data, classes), classes[data.y % seen])
    fitted = fitted.decide(threshold=0.3) if count == 2 else fitted
    fitted.save(tmp_path / "rule.json")
    loaded = cb.load_rule(tmp_path / "rule.json")
    new = profile_of(draw(1, classes=count, gaps=0.1), classes)
    assert loaded.rule == rule
    assert_array_equal(loaded.predict(new), fitted.predict(new))
    assert_allclose(loaded.predict_proba(new), fitted.predict_proba(new))


def test_a_selection_still_takes_the_whole_pool(draw, tmp_path):
    data, rule = draw(), cb.rule("weighted-mean", weights=np.arange(1, 6))
    cb.select(data.profile, data.y, rule, start=[1, 3]).fitted.save(tmp_path / "rule.json")
    expected = np.average(data.supports[:, [1, 3]], axis=1, weights=[2, 4])
    assert_allclose(cb.load_rule(tmp_path / "rule.json").support(data.profile), expected)


def damaged(flat):
    """Copies in each of which one entry is wrong."""
    for key, value in flat.items() if isinstance(flat, dict) else enumerate(flat[:1]):
        inner = damaged(value) if isinstance(value, dict | list) else ()
        for wrong in ([[]], *inner):
            yield flat | {key: wrong} if isinstance(flat, dict) else [wrong, *flat[1:]]


@pytest.mark.parametrize("name", ["bks", "naive-bayes", "stacking", "mean-rank", "dempster-shafer"])
def test_damaged_and_newer_files_are_refused(draw, tmp_path, name):
    data, path = draw(rows=12, classes=2), tmp_path / "rule.json"
    cb.rule(name).fit(data.profile, data.y).decide(threshold=0.4).save(path)
    text = path.read_text()
    outside = text.replace('"tie_order":[0,1]', '"tie_order":[0,7]')
    for wrong in text[:-9], "[]", outside, *map(json.dumps, damaged(json.loads(text))):
        path.write_text(wrong)
        with pytest.raises(ts.DataError, match="damaged, or is not a saved rule"):
            cb.load_rule(path)
    path.write_text(text.replace('"version":1', '"version":2'))
    with pytest.raises(ts.DataError, match="upgrade"):
        cb.load_rule(path)


def test_a_users_code_is_not_saved(draw, tmp_path):
    data = draw()
    for rule in cb.rule("stacking", estimator=GaussianNB()), type("Mine", (cb.rules.Mean,), {})():
        with pytest.raises(ts.MethodError, match="pickle it"):
            rule.fit(data.profile, data.y).save(tmp_path / "rule.json")
    assert not list(tmp_path.iterdir())
