"""Pickles of earlier versions name modules that have since moved. This table opens them."""

import importlib
import sys
from types import ModuleType

_REGRESSION = "models.regression"

# For each old module: where its classes are now, and those that have another name.
MOVED: dict[str, tuple[str, dict[str, str]]] = {
    "theory": ("models", {}),
    "theory.bounds": (f"{_REGRESSION}.optimum.bounds", {}),
    "theory.certify": ("equations.certificate", {}),
    "theory.channel": ("models.channel.scalar", {}),
    "theory.equations": (f"{_REGRESSION}.formulas.equations", {"Equations": "RegressionEquations"}),
    "theory.formula_solution": (f"{_REGRESSION}.formulas.formula_solution", {}),
    "theory.picks": (f"{_REGRESSION}.optimum.choices", {}),
    "theory.problem": (f"{_REGRESSION}.problem", {}),
    "theory.series": (f"{_REGRESSION}.formulas.series", {}),
    "theory.solution": (f"{_REGRESSION}.solution", {}),
    "theory.spectrum": ("models.spectrum", {}),
    "theory.spiked": ("models.spiked.wigner", {}),
    "theory.thresholds": (f"{_REGRESSION}.optimum.thresholds", {}),
    "theory.tuning": (f"{_REGRESSION}.design.tuning", {}),
    "theory.vector_channel": ("models.channel.vector", {}),
}


class _Moved(ModuleType):
    """An old module, which looks each name up where it is now."""

    def __getattr__(self, name: str) -> object:
        if name.startswith("__"):
            raise AttributeError(name)
        module, renamed = MOVED[self.__name__.removeprefix("hdsym.")]
        return getattr(importlib.import_module(f"hdsym.{module}"), renamed.get(name, name))


def keep_old_pickles_opening() -> None:
    sys.modules.update({f"hdsym.{old}": _Moved(f"hdsym.{old}") for old in MOVED})
