import pickle

import pytest
from fitted_models import NAMES, assert_agree, expected, fitted, hard_rows, own_answers

import treesearch as ts


@pytest.mark.parametrize("name", NAMES)
def test_an_import_predicts_as_its_source_does(name, tmp_path):
    model, _ = fitted(name)
    ensemble = ts.from_model(model)
    ensemble.save(tmp_path / "saved.json")
    for copy in (ensemble, ts.load(tmp_path / "saved.json"), pickle.loads(pickle.dumps(ensemble))):
        assert copy == ensemble
        assert hash(copy) == hash(ensemble)
        assert_agree(own_answers(copy, hard_rows(name)), expected(name))
