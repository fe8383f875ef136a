"""Three steps of every replica calculation."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import sympy as sp

from hdsym.averages.measure import STANDARD
from hdsym.averages.node import Average, Binding, averaged, fresh
from hdsym.averages.reading import formula, symbol_in, unified
from hdsym.averages.series import series
from hdsym.errors import InvalidInput, NoSolution
from hdsym.replicas.matrix import ReplicaMatrix
from hdsym.symbolic.precision import exclusive
from hdsym.symbolic.special import x


@exclusive
def replica_limit(expression: Any, n: Any) -> sp.Expr:
    """The limit of `expression/n` as n falls to 0, through averages too. It is checked in numbers.

    Parameters
    ----------
    expression : text or sympy expression
    n : text or symbol
        The number of replicas.

    Returns
    -------
    sympy expression

    Raises
    ------
    NoSolution
        If the expression does not vanish with n, so that the limit is infinite.

    Examples
    --------
    >>> hd.replica_limit("log(Average(cosh(b*z)^n, z))", "n")
    ⟨log(cosh(b*z))⟩_z
    """
    expr = formula(expression)
    symbol, small = symbol_in(expr, n), sp.Symbol("<n>", positive=True)
    expr = expr.replace(lambda e: isinstance(e, sp.Sum | sp.Product), lambda e: e.doit())
    if expr.has(sp.Sum, sp.Product):
        raise InvalidInput("A sum over replicas has no value at n = 0. Write it as a formula in n.")
    if symbol not in expr.free_symbols:
        raise InvalidInput(f"The expression does not hold {symbol}.")

    def slope(terms: sp.Expr) -> sp.Expr:
        if isinstance(terms, sp.Piecewise):
            return sp.Piecewise(*((slope(value), when) for value, when in terms.args))
        shares = [term / small for term in sp.Add.make_args(sp.expand_mul(terms))]
        for share in shares:
            if share.has(small) and not share.as_powers_dict().get(small, 0) > 0:
                shown = (share * small).xreplace({small: symbol})
                raise NoSolution(f"The expression has a term {shown}, so the limit is infinite.")
        return _gathered(share for share in shares if not share.has(small))

    expr = expr.xreplace({symbol: small})  # n may be declared whole
    return slope(sp.expand(expr) if expr.is_polynomial(small) else series(expr, small, 0, 2))


def _gathered(terms: Iterable[sp.Expr]) -> sp.Expr:
    """The sum, with each average or function once, and its coefficient in the shortest form."""
    alike = defaultdict(list)
    for term in terms:
        coefficient, rest = term.as_independent(Average, sp.Function, as_Add=False)
        alike[rest].append(coefficient)

    def shortest(e: sp.Expr) -> sp.Expr:
        return min(e, sp.factor(e), key=sp.count_ops)

    return sp.Add(*(shortest(sp.Add(*map(shortest, own))) * rest for rest, own in alike.items()))


@exclusive
def replicated_average(function: Any, covariance: ReplicaMatrix, mean: Any = 0) -> sp.Expr:
    """The average of f(h₁)·…·f(hₙ), for Gaussian fields with a replica-symmetric covariance.

    The fields are a shared part and independent ones, hₐ = mean + √q z + √(Q − q) wₐ. So the
    product is a power, which has a meaning for any n.

    Parameters
    ----------
    function : text or sympy expression in x
    covariance : ReplicaMatrix
        With 0 ≤ off_diagonal ≤ diagonal.
    mean : number or expression

    Returns
    -------
    sympy expression

    Raises
    ------
    InvalidInput
        Unless the covariance is a `ReplicaMatrix` with 0 ≤ off_diagonal ≤ diagonal.

    Examples
    --------
    >>> hd.replicated_average("tanh(x)", hd.ReplicaMatrix("n", 1, "q"))
    ⟨⟨tanh(sqrt(q)*z + w*sqrt(1 - q))⟩_w**n⟩_z
    """
    if not isinstance(covariance, ReplicaMatrix):
        raise InvalidInput("covariance must be a ReplicaMatrix.")
    f = formula(function)
    f = f.xreplace({symbol_in(f, "x"): (field := sp.Dummy(real=True))})
    f, mean, n, total, shared = unified([f, formula(mean), *covariance._given.values()])
    if shared.is_negative or (total - shared).is_negative:
        raise InvalidInput(f"This needs 0 ≤ off_diagonal ≤ diagonal, and {covariance} is not so.")
    z, w = (fresh(name, f, mean, n, total, shared) for name in "zw")
    own = f.subs(field, mean + sp.sqrt(shared) * z + sp.sqrt(total - shared) * w)
    return averaged(averaged(own, [Binding((w,), STANDARD)]) ** n, [Binding((z,), STANDARD)])


@exclusive
def hubbard_stratonovich(expression: Any, symbol: Any = x) -> sp.Expr:
    """Make each exponent linear in a symbol S, by exp(c S²) = ⟨exp(√(2c) z S)⟩.

    A negative c gives the real form ⟨cos(√(−2c) z S)⟩. A symbolic c is taken to be positive,
    unless it is written with a minus sign.

    Parameters
    ----------
    expression : text or sympy expression
    symbol : text or symbol, default x
        The S.

    Returns
    -------
    sympy expression

    Raises
    ------
    InvalidInput
        If no exponent is quadratic in the symbol.

    Examples
    --------
    >>> hd.hubbard_stratonovich("exp(J*S^2/2 + h*S)", "S")
    ⟨exp(sqrt(J)*S*z + S*h)⟩_z
    """
    expr = formula(expression)
    total = symbol_in(expr, symbol)

    def is_quadratic(e: sp.Basic) -> bool:
        exponent = e.args[0] if isinstance(e, sp.exp) else sp.S.Zero
        return bool(exponent.is_polynomial(total)) and sp.degree(exponent, total) == 2

    def linear(e: sp.Expr) -> sp.Expr:
        c, b, a = sp.Poly(e.args[0], total).all_coeffs()
        z, rest = fresh("z", expr), b * total + a
        if c.is_negative or (not c.is_nonnegative and c.could_extract_minus_sign()):
            return Average(sp.exp(rest) * sp.cos(sp.sqrt(-2 * c) * z * total), [z], STANDARD)
        return Average(sp.exp(rest + sp.sqrt(2 * c) * z * total), [z], STANDARD)

    if not any(map(is_quadratic, sp.preorder_traversal(expr))):
        raise InvalidInput(f"{expr} has no exponent that is quadratic in {total}.")
    return expr.replace(is_quadratic, linear)
