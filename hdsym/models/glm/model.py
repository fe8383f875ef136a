"""A generalised linear model: the measurement density, the output channel and the signal."""

from typing import Any

import numpy as np

from hdsym.convex.function import ConvexFunction
from hdsym.convex.label_coding import check_coding
from hdsym.convex.label_loss import LabelLoss, as_label_loss
from hdsym.convex.roles import as_penalty
from hdsym.errors import InvalidInput
from hdsym.laws.covariance import Covariance, as_covariance, as_signal
from hdsym.laws.law import Law
from hdsym.models.gibbs.glm import GLMGibbs
from hdsym.models.glm.bayes.fixed_points import GLMFixedPoints
from hdsym.models.glm.bayes.optimal import optimal
from hdsym.models.glm.bayes.thresholds import GLMThresholds
from hdsym.models.glm.channels import OutputChannel
from hdsym.models.glm.equations import GLMEquations, GLMPotential, equations
from hdsym.models.glm.existence import separability
from hdsym.models.glm.formulas import in_formulas
from hdsym.models.glm.solution import GLMSolution, fields_of
from hdsym.models.glm.solver import Solving
from hdsym.models.glm.tuning import TunedGLM, tune
from hdsym.numeric.answer import Digits, answer, wants_formula
from hdsym.numeric.inputs import POSITIVE, REAL, Frozen, Value, read, typeset

_RECODINGS = "For two classes use the channel Sign() or Labels(...)", "Write (y + 1)/2 for y"


class GLM(Frozen):
    """N = alpha·P labels, each drawn through a channel from its field x·s + intercept.

    The entries of x are independent and N(0, 1/P), so the field has the variance ⟨s²⟩.

    Parameters
    ----------
    alpha : number
        Labels for each coefficient, N/P.
    channel : OutputChannel
        The law of a label given its field, such as `Logit()` or `Sign(flip=0.1)`.
    signal : Law
        The law of the true coefficients. Under a covariance it may be their vector.
    intercept : number, optional
        The true intercept. If it is given, even as 0, one is fitted too, without a penalty.
    covariance : Covariance, optional
        That of the features, times P.

    Raises
    ------
    InvalidInput
        If an argument is not of its kind.

    Examples
    --------
    Logistic maximum likelihood overestimates each coefficient by 17% here:

    >>> model = hd.GLM(alpha=10, channel=hd.Logit(), signal=hd.Gaussian(variance=5))
    >>> round(model.solve("log(1 + exp(-y*x))").inflation, 6)
    1.167782
    """

    alpha: Value
    channel: OutputChannel
    signal: Law
    intercept: Value
    covariance: Covariance | None

    def __init__(
        self,
        alpha: Value,
        channel: Any,
        signal: Any,
        intercept: Value = None,
        covariance: Any = None,
    ) -> None:
        free: list = []
        alpha = read(alpha, "alpha", POSITIVE, free)
        if not isinstance(channel, OutputChannel):
            raise InvalidInput(
                "channel must be an output channel, such as hd.Logit() or hd.Sign(), with its "
                "brackets. For added noise write hd.Output('x', noise=...)."
            )
        if isinstance(intercept, bool | np.bool_):
            raise InvalidInput(
                "intercept is the true intercept, a number. Give 0 to fit one where the truth has "
                "none, and None to fit none."
            )
        if signal is None:
            raise InvalidInput("A GLM needs a signal law, since the labels depend on its size.")
        intercept = None if intercept is None else read(intercept, "intercept", REAL, free)
        covariance = None if covariance is None else as_covariance(covariance)
        signal = as_signal(signal, covariance)
        free += [item for part in (channel, signal, covariance) if part for item in part._free]
        given = {"alpha": alpha, "channel": channel, "signal": signal}
        given |= {"intercept": intercept, "covariance": covariance}
        vars(self).update(given, _given=given, _free=free)

    def _repr_latex_(self) -> str:
        return f"${typeset(self)}$"

    def _estimator(self, loss: Any, penalty: Any) -> tuple[LabelLoss, ConvexFunction | None, list]:
        """The loss, the penalty, and all that is free in them and in the model."""
        loss, penalty = as_label_loss(loss), as_penalty(penalty)
        if type(loss) is LabelLoss and (labels := self.channel.some_labels):
            check_coding(loss.expression, labels, str(self.channel), _RECODINGS)
            if labels == (-1, 1) and not (self.channel.binary or loss.moved):
                raise InvalidInput(f"{self.channel} gives labels ±1. {_RECODINGS[0]}.")
        return loss, penalty, [*self._free, *loss._free, *(penalty._free if penalty else ())]

    def equations(self, loss: Any, penalty: Any = None) -> GLMEquations:
        """The mean-field equations of an estimator, with the averages done that can be.

        Parameters
        ----------
        loss, penalty
            As in `solve`. They and the model may hold symbols.

        Returns
        -------
        GLMEquations

        Raises
        ------
        InvalidInput
            If a parameter is an array.

        Examples
        --------
        >>> model = hd.GLM(alpha="alpha", channel=hd.Sign(), signal=hd.Gaussian())
        >>> round(model.equations("(y - x)^2/2").solve({"alpha": 2}).spread, 6)
        0.36338
        """
        return equations(self, *self._estimator(loss, penalty), with_potential=False)

    def potential(self, loss: Any, penalty: Any = None) -> GLMPotential:
        """The `Potential` whose stationary point solves the `equations`.

        Its value there is the least value of the objective, divided by P.

        Parameters
        ----------
        loss, penalty
            As in `solve`.

        Returns
        -------
        GLMPotential

        Examples
        --------
        >>> model = hd.GLM(alpha=2, channel=hd.Sign(), signal=hd.Gaussian())
        >>> round(model.potential("(y - x)^2/2").solve().potential, 6)
        0.18169
        """
        return equations(self, *self._estimator(loss, penalty), with_potential=True)

    def gibbs(self, loss: Any, penalty: Any = None, beta: Value = 1) -> GLMGibbs:
        """The measure exp(−beta·(Σ loss + Σ penalty)) on the coefficients, solved by replicas.

        Parameters
        ----------
        loss, penalty
            As in `solve`.
        beta : number or symbol
            The inverse temperature. As it grows, the measure narrows to the estimate of `solve`.

        Returns
        -------
        GLMGibbs
            With `.solve()`, `.potential` and the replica calculation as `.derivation`.

        Raises
        ------
        InvalidInput
            Under a covariance, or if a parameter is an array.

        Examples
        --------
        >>> model = hd.GLM(alpha=2, channel=hd.Sign(), signal=hd.Gaussian())
        >>> round(model.gibbs("(y - x)^2/2", "x^2/2", beta=3).solve().test_error, 6)
        0.187763
        """
        return GLMGibbs(self, loss, penalty, beta)

    def solve(
        self, loss: Any, penalty: Any = None, *, digits: Digits = None, errors: str = "raise"
    ) -> GLMSolution:
        """What the estimator that minimises Σ loss(x·ŝ, y) + Σ penalty(ŝᵢ) is like.

        Parameters
        ----------
        loss : text or sympy expression
            In the prediction `x` and the label `y`, and convex in `x`. `oo` makes a constraint.
        penalty : ConvexFunction, text or sympy expression, optional
            A convex function of a coefficient `x`.
        digits : int, optional
            Right digits to give. By default floats, right to 1e-11.
        errors : {"raise", "nan"}
            What to do at the points of a sweep that have no answer.

        Returns
        -------
        GLMSolution
            With symbols it holds formulas, under a loss of squares with ridge or no penalty.

        Raises
        ------
        InvalidInput
            If the loss lacks `x` or `y`, or a function is not convex.
        NoSolution
            If the estimator does not exist, as on separable labels without a penalty. The message
            gives the threshold in alpha.
        AccuracyError
            If the accuracy was not reached.

        Examples
        --------
        >>> model = hd.GLM(alpha=[1, 2, 4], channel=hd.Sign(), signal=hd.Gaussian())
        >>> model.solve("max(0, 1 - y*x)", hd.Quadratic(0.1)).test_error.round(4)
        array([0.2657, 0.1855, 0.1134])
        """
        loss, penalty, free = self._estimator(loss, penalty)
        context = {"problem": self, "loss": loss, "penalty": penalty, "digits": digits}
        if wants_formula(free, digits):
            formulas, conditions = in_formulas(self, loss, penalty, free)
            return GLMSolution(formulas, method="formula", conditions=conditions, **context)
        if self.covariance:
            self.covariance.require_digits(digits)
        values = answer(
            lambda ar: Solving(ar, self, loss, penalty).fields(),
            free,
            digits,
            errors,
            len(fields_of(self)),
        )
        return GLMSolution(values, method="quadrature", **context)

    def tune(
        self,
        loss: Any,
        penalty: Any = None,
        *,
        over: Any = None,
        minimize: str = "q_s",
        digits: Digits = None,
        errors: str = "raise",
    ) -> TunedGLM:
        """The solution with the least error over the free symbols of the loss and the penalty.

        Parameters
        ----------
        loss, penalty
            As in `solve`, with symbols for what is to be tuned.
        over : dict, optional
            A range `(lower, upper)` for some of the symbols.
        minimize : {"q_s", "test_error"}
            The error of a coefficient, or for labels ±1 the share of wrong predictions.
        digits, errors
            As in `solve`.

        Returns
        -------
        TunedGLM

        Raises
        ------
        InvalidInput
            If there is no symbol to tune, or more than five.
        NoSolution
            If no value gives an estimator that exists.

        Examples
        --------
        >>> model = hd.GLM(alpha=2, channel=hd.Sign(), signal=hd.Gaussian())
        >>> round(model.tune("(y - x)^2/2", hd.Quadratic("w"), minimize="test_error").test_error, 4)
        0.186
        """
        return tune(self, loss, penalty, over, minimize, digits, errors)

    def fixed_points(self, *, digits: Digits = None, errors: str = "raise") -> GLMFixedPoints:
        """Every fixed point of Bayes-optimal inference: among them the least error, and AMP's.

        Parameters
        ----------
        digits, errors
            As in `solve`.

        Returns
        -------
        GLMFixedPoints

        Raises
        ------
        InvalidInput
            Under a covariance, or if the signal has no finite variance.
        NoClosedForm
            If a parameter is a symbol.

        Examples
        --------
        >>> model = hd.GLM(alpha=[1, 2, 4], channel=hd.Sign(), signal=hd.Gaussian())
        >>> model.fixed_points().bayes.test_error.round(4)
        array([0.2544, 0.1745, 0.1023])
        """
        return GLMFixedPoints(self, digits, errors)

    def thresholds(self, *, digits: Digits = None, errors: str = "raise") -> GLMThresholds:
        """The values of alpha at which learning begins, and at which its errors jump.

        The model's own alpha plays no part.

        Parameters
        ----------
        digits, errors
            As in `solve`.

        Returns
        -------
        GLMThresholds

        Raises
        ------
        InvalidInput, NoClosedForm
            As for `fixed_points`.

        Examples
        --------
        >>> phase_retrieval = hd.GLM(alpha=1, channel=hd.Output("|x|"), signal=hd.Gaussian())
        >>> round(phase_retrieval.thresholds().weak, 9)
        0.5
        """
        return GLMThresholds(self, digits, errors)

    def optimal(self, *, digits: Digits = None, errors: str = "raise") -> GLMSolution:
        """The convex estimator that has the Bayes error, with its `.loss` and `.penalty`.

        Parameters
        ----------
        digits, errors
            As in `solve`.

        Returns
        -------
        GLMSolution

        Raises
        ------
        NotConvex
            If the loss or the penalty that it would take is not convex. The message says which.
        InvalidInput
            As for `fixed_points`, and for an `Output` that is not linear.

        Examples
        --------
        >>> best = hd.GLM(alpha=2, channel=hd.Sign(), signal=hd.Gaussian()).optimal()
        >>> round(best.test_error, 6), best.penalty
        (0.174534, Quadratic(weight=1))
        """
        return optimal(self, digits, errors)


def separability_threshold(
    channel: Any,
    signal: Any,
    intercept: Value = None,
    *,
    covariance: Any = None,
    digits: Digits = None,
    errors: str = "raise",
) -> Any:
    """The alpha below which labels ±1 are linearly separable.

    Below it, logistic maximum likelihood does not exist. Above it, no classifier fits all labels.

    Parameters
    ----------
    channel, signal, intercept, covariance
        As in `GLM`. With an intercept, the separating plane need not pass through 0.
    digits, errors
        As in `GLM.solve`.

    Returns
    -------
    float, array or sympy.Float
        inf if the labels are separable at every alpha.

    Raises
    ------
    InvalidInput
        If the channel's labels are not ±1.

    Examples
    --------
    >>> round(hd.separability_threshold(hd.Logit(), hd.Gaussian(variance=5)), 6)
    3.071361
    """
    return separability(GLM(1, channel, signal, intercept, covariance), digits, errors)
