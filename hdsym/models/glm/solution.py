"""The solution of a GLM: the law of the estimate, and its errors."""

from collections.abc import Sequence
from functools import cache
from typing import Any, ClassVar

from hdsym.models.glm.expectations import expect
from hdsym.models.glm.system import Fields
from hdsym.models.solution import EstimatorSolution


def fields_of(model: Any) -> tuple[str, ...]:
    """The names of the fields that a model has."""
    return _fields(model.intercept is not None, model.channel.binary)


@cache
def _fields(has_intercept: bool, is_binary: bool) -> tuple[str, ...]:
    present = {"intercept": has_intercept, "test_error": is_binary}
    return tuple(name for name in Fields._fields if present.get(name, True))


class GLMSolution(EstimatorSolution):
    """What an estimator ŝ of a `GLM` is like, for large sizes.

    Each field is a float, an array, a `sympy.Float` or a formula, as the inputs ask.

    Attributes
    ----------
    overlap, self_overlap
        ⟨s ŝ⟩ and ⟨ŝ²⟩.
    q_s
        The mean squared error of a coefficient, ⟨(ŝ − s)²⟩.
    inflation, spread
        ŝ is `inflation` times s, plus a part of the mean square `spread` that is uncorrelated
        with s. Without a signal the inflation is 0.
    intercept
        The fitted intercept, or None if the model has none.
    train_loss
        The mean loss of the data that were fitted, without the penalty.
    test_error
        For labels ±1, the share of fresh labels that the sign of the prediction gets wrong.
    lambda_rho
        The prediction of a training point is the loss's proximal map, with this step, of the
        prediction that it would get if it were left out.
    gain, q_d, lambda_sigma
        ŝ has the law of prox(gain·s + √q_d z), for a standard Gaussian z and the penalty's
        proximal map with the step lambda_sigma. For a feature of variance t, the last two are
        divided by t.
    conditions
        For a solution in formulas, what its symbols must satisfy.
    problem, loss, penalty
        What was solved.

    Examples
    --------
    >>> model = hd.GLM(alpha=2, channel=hd.Sign(), signal=hd.Gaussian())
    >>> svm = model.solve("max(0, 1 - y*x)", hd.Quadratic(0.1))
    >>> round(svm.test_error, 6), round(svm.inflation, 6)
    (0.185543, 1.599295)
    """

    _latex_names: ClassVar = {
        name: rf"\text{{{name.replace('_', ' ')}}}" for name in Fields._fields
    } | {
        "q_s": "q_s",
        "q_d": "q_d",
        "lambda_rho": r"\lambda_\rho",
        "lambda_sigma": r"\lambda_\sigma",
    }
    overlap: Any
    self_overlap: Any
    inflation: Any
    spread: Any
    lambda_rho: Any
    intercept: Any = None
    train_loss: Any
    test_error: Any = None
    gain: Any
    q_d: Any
    lambda_sigma: Any
    conditions: tuple = ()

    def __init__(self, values: Sequence, **context: Any) -> None:
        """`values` are those of the fields that the model has, and `context` the rest."""
        vars(self).update(zip(fields_of(context["problem"]), values, strict=True), **context)

    def to_dict(self) -> dict[str, Any]:
        """The fields that the model has, by name. Those of a sweep of one axis make a data frame.

        Returns
        -------
        dict

        Examples
        --------
        >>> model = hd.GLM(alpha=2, channel=hd.Sign(), signal=hd.Gaussian())
        >>> list(model.solve("max(0, 1 - y*x)", hd.Quadratic(0.1)).to_dict())[:3]
        ['overlap', 'self_overlap', 'q_s']
        """
        return {name: getattr(self, name) for name in fields_of(self.problem)}

    def expect(self, expr: Any, *, digits: Any = ..., errors: str = "raise") -> Any:
        """The average of a function of the coefficients, or of the predictions.

        Parameters
        ----------
        expr : text or sympy expression
            In a coefficient `s` and its estimate `s_hat`. Or in a label `y`, its true field `h`,
            and its prediction: `h_hat` if it was fitted, and `h_new` if it is fresh.
        digits, errors
            As in `GLM.solve`. By default the answer has the solution's digits.

        Returns
        -------
        float, array or sympy.Float

        Raises
        ------
        InvalidInput
            If the expression mixes the two groups of names, or holds another name.

        Examples
        --------
        >>> model = hd.GLM(alpha=2, channel=hd.Sign(), signal=hd.Gaussian())
        >>> round(model.solve("max(0, 1 - y*x)", hd.Quadratic(0.1)).expect("s*s_hat"), 6)
        1.599295
        """
        return expect(self, expr, False, digits, errors)

    def probability(self, condition: Any, *, digits: Any = ..., errors: str = "raise") -> Any:
        """The share of the coefficients, or of the labels, that meet a condition.

        Parameters
        ----------
        condition : text or sympy relation
            In the variables of `expect`, such as `"y*h_hat < 0"` for the training error.
        digits, errors
            As in `expect`.

        Returns
        -------
        float, array or sympy.Float

        Examples
        --------
        The share of the points that lie on the margin:

        >>> model = hd.GLM(alpha=2, channel=hd.Sign(), signal=hd.Gaussian())
        >>> round(model.solve("max(0, 1 - y*x)", hd.Quadratic(0.1)).probability("y*h_hat == 1"), 4)
        0.3993
        """
        return expect(self, condition, True, digits, errors)
