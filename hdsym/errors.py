"""The errors that hdsym raises. Each message names a cause and a remedy."""


class HdsymError(Exception):
    """The base of every error below."""


class InvalidInput(HdsymError, ValueError):
    """A bad parameter or expression, or one past a stated limit."""


class NotConvex(InvalidInput):
    """A function fails to be convex or continuous, at a place that the message names."""


class NoSolution(HdsymError):
    """The estimator does not exist or is not unique, or its error is infinite or out of reach."""


class NoClosedForm(HdsymError):
    """The answer has no formula. The message says which call gives equations or a number."""


class AccuracyError(HdsymError, ArithmeticError):
    """The promised accuracy was not reached."""


class MissingExtra(HdsymError, ImportError):
    """An optional package is not installed. The message names the extra that brings it."""
