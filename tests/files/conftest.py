import pytest

from treesearch.io.reading import read


@pytest.fixture(scope="module")
def save(tmp_path_factory):
    """Writes text or bytes to a file in a new folder, or beside another file."""

    def write(content, name="t.csv", beside=None):
        path = (beside.parent if beside else tmp_path_factory.mktemp("files")) / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture(scope="module")
def load(save):
    return lambda content, name="t.csv", **options: read(save(content, name), **options)


@pytest.fixture(scope="session")
def plain():
    """A dataset as its column names and rows of plain values, the target last."""

    def value(feature, number):
        if number != number:
            return None
        return number if feature.values is None else feature.values[int(number)]

    def table(data):
        rows = zip(data.X.tolist(), data.targets.tolist(), strict=True)
        return [
            [*data.schema.names, data.schema.target],
            *([*map(value, data.schema.features, row), target] for row, target in rows),
        ]

    return table
