from types import SimpleNamespace

import numpy as np
import pytest

import combiners as cb


def _draw(seed=0, rows=80, members=5, classes=3, gaps=0.0):
    random = np.random.default_rng(seed)
    y = random.permutation(np.arange(rows) % classes)
    skill = random.uniform(0.1, 0.6, (members, 1))
    supports = random.dirichlet(np.ones(classes), (rows, members))
    supports = (supports + skill * np.eye(classes)[y, None]) / (1 + skill)
    supports[random.random((rows, members)) < gaps] = np.nan
    X = random.normal(size=(rows, 2)) + y[:, None]
    votes = [[None if np.isnan(d[0]) else int(d.argmax()) for d in row] for row in supports]
    profile = cb.Profile.from_supports(supports, X=X)
    return SimpleNamespace(supports=supports, votes=votes, y=y, X=X, profile=profile)


@pytest.fixture(scope="session")
def draw():
    """Makes random outputs of members of unequal skill, of which a share ``gaps`` abstain."""
    return _draw
