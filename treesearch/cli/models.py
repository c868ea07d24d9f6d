"""Opening the model that a command is given."""

from pathlib import Path
from typing import Annotated, Any

import typer

from treesearch.core.errors import DataError

TrustPickle = Annotated[
    bool,
    typer.Option("--trust-pickle", help="Open a pickle or joblib file, which can run any code."),
]


def opened(path: Path, *, trusted: bool) -> Any:
    """A `Tree` or a `TreeEnsemble`; or, from a trusted pickle, whatever it holds."""
    from treesearch.interop.importing.models import is_pickle, open_model
    from treesearch.tree.storage import content_of

    if not is_pickle(content_of(path)):
        return open_model(path)
    if not trusted:
        raise DataError(
            f"{path} is a pickle or is compressed, and opening a pickle can run any code; give "
            "--trust-pickle if you trust it, or save the model with its own save_model method"
        )
    import joblib

    try:
        return joblib.load(path)
    except Exception as error:  # A pickle may raise anything.
        raise DataError(
            f"cannot unpickle {path} ({type(error).__name__}: {error}); install the packages that "
            "made it, or save it again"
        ) from None
