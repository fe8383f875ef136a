"""The variable x, and the Gaussian functions Φ and φ in which formulas are written.

sympy turns erfc(−z) into 2 − erfc(z), which loses the lower tail in floats. These nodes do not.
"""

from typing import Any, ClassVar

import mpmath
import numpy as np
import sympy as sp

from hdsym.symbolic.strict import sympified

x = sp.Symbol("x", real=True)


class _Normal(sp.Function):
    """What Φ and φ share: evaluation, and printing in every form."""

    nargs = 1
    mpmath_name: ClassVar[str]
    latex_name: ClassVar[str]

    def __new__(cls, *args: Any, **options: Any) -> Any:
        return super().__new__(cls, *map(sympified, args), **options)

    def _eval_mpmath(self) -> tuple[Any, Any]:
        return getattr(mpmath, self.mpmath_name), self.args

    def _eval_is_positive(self) -> bool | None:
        return True if self.args[0].is_real else None

    _eval_is_real = _eval_is_positive

    def _eval_rewrite_as_tractable(self, z: sp.Expr, **hints: Any) -> sp.Expr:
        return self.rewrite(sp.erf).rewrite("tractable", **hints)

    def _eval_nseries(self, *args: Any, **kwargs: Any) -> sp.Expr:
        return self.rewrite(sp.erf)._eval_nseries(*args, **kwargs)

    def _eval_as_leading_term(self, *args: Any, **kwargs: Any) -> sp.Expr:
        return self.rewrite(sp.erf).as_leading_term(*args, **kwargs)

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        power = "" if exp is None else f"^{{{exp}}}"
        return rf"{self.latex_name}{power}\!\left({printer._print(self.args[0])}\right)"

    def _mpmathcode(self, printer: Any) -> str:
        name = printer._module_format(f"mpmath.{self.mpmath_name}")
        return f"{name}({printer._print(self.args[0])})"


class phi(_Normal):
    """The standard Gaussian density, exp(−z²/2)/√(2π)."""

    mpmath_name, latex_name = "npdf", r"\varphi"

    @classmethod
    def eval(cls, z: sp.Expr) -> sp.Expr | None:
        if z.is_zero or z.is_infinite or z is sp.nan:
            return cls._eval_rewrite_as_exp(z)
        return cls(-z) if z.could_extract_minus_sign() else None

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return -self.args[0] * self

    @staticmethod
    def _eval_rewrite_as_exp(z: sp.Expr, **hints: Any) -> sp.Expr:
        return sp.exp(-(z**2) / 2) / sp.sqrt(2 * sp.pi)

    _eval_rewrite_as_erf = _eval_rewrite_as_erfc = _eval_rewrite_as_exp

    @staticmethod
    def _imp_(z: Any) -> Any:
        return np.exp(-0.5 * np.square(z)) / np.sqrt(2 * np.pi)


class Phi(_Normal):
    """The standard Gaussian distribution function."""

    mpmath_name, latex_name = "ncdf", r"\Phi"

    @classmethod
    def eval(cls, z: sp.Expr) -> sp.Expr | None:
        return cls._eval_rewrite_as_erf(z) if z.is_zero or z.is_infinite or z is sp.nan else None

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return phi(self.args[0])

    @staticmethod
    def _eval_rewrite_as_erf(z: sp.Expr, **hints: Any) -> sp.Expr:
        return (1 + sp.erf(z / sp.sqrt(2))) / 2

    @staticmethod
    def _eval_rewrite_as_erfc(z: sp.Expr, **hints: Any) -> sp.Expr:
        return sp.erfc(-z / sp.sqrt(2), evaluate=False) / 2

    @staticmethod
    def _imp_(z: Any) -> Any:
        from scipy.special import ndtr

        return ndtr(z)
