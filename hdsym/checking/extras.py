"""The optional packages, imported when they are first needed."""

from types import ModuleType

from hdsym.errors import MissingExtra


def pyplot() -> ModuleType:
    """matplotlib.pyplot, or MissingExtra."""
    try:
        import matplotlib.pyplot
    except ImportError as error:
        raise MissingExtra(
            "Plots need matplotlib. Install the extra `plot`, or: pip install matplotlib."
        ) from error
    return matplotlib.pyplot
