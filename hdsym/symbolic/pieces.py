"""Cut an expression in x into smooth pieces.

The order of the cuts may depend on parameters. An `Oracle` decides it at given values and notes
each sign that it used, so that the result serves all values with those signs.
"""

from collections.abc import Collection
from functools import cmp_to_key
from itertools import pairwise
from typing import NamedTuple

import sympy as sp

from hdsym.errors import InvalidInput
from hdsym.symbolic.nodes import plain
from hdsym.symbolic.sign import Undecided, negative_point
from hdsym.symbolic.special import Phi, x

MAX_PIECES = 64
_SAMPLES = [side * sp.Rational(17, 10) ** k / 7 for side in (1, -1) for k in range(-4, 12)]
OUTSIDE = sp.Dummy("outside")  # the logarithm of a negative number
COMPLEX = sp.Dummy("complex")  # a fractional power of one


class Oracle:
    """Signs of expressions in parameters, at the `witness` values.

    `guards` maps each expression asked about to its sign and its use: "order" if the result also
    holds where it is zero, "strict" if not, and "role" if no other sign makes sense.
    """

    def __init__(self, witness: dict[sp.Symbol, sp.Expr]) -> None:
        self.witness = witness
        self.guards: dict[sp.Expr, tuple[int, str]] = {}

    def sign(self, expr: sp.Expr, use: str = "order") -> int:
        expr = sp.S(expr)
        if expr.free_symbols:
            expr = sp.factor(expr)
        if expr.is_extended_positive or expr.is_extended_negative:
            return 1 if expr.is_extended_positive else -1
        value = expr.xreplace(self.witness)
        if value.is_zero or (value.is_zero is None and sp.simplify(value) == 0):
            sign = 0
        else:
            number = value.evalf(30, maxn=1000)
            if not number.is_extended_real:
                raise InvalidInput(
                    "A root, logarithm or quotient of the parameters has no real value. "
                    "Check their signs."
                )
            sign = 1 if number > 0 else -1
        if expr.free_symbols and (use != "order" or expr not in self.guards):
            self.guards[expr] = sign, use
        return sign

    def signed(self, symbols: set[sp.Symbol]) -> dict[sp.Symbol, sp.Expr]:
        """A stand-in for each parameter that tells sympy its sign."""
        kinds = sp.S.Zero, lambda: sp.Dummy(positive=True), lambda: sp.Dummy(negative=True)
        return {p: kinds[s]() if (s := self.sign(p, "strict")) else kinds[0] for p in symbols - {x}}

    def compare(self, a: sp.Expr, b: sp.Expr) -> int:
        if a.is_infinite or b.is_infinite:
            return 0 if a == b else int(sp.sign(a if a.is_infinite else -b))
        return self.sign(a - b)

    def sorted(self, points: list[sp.Expr]) -> list[sp.Expr]:
        """The distinct points, in rising order."""
        points = sorted(dict.fromkeys(points), key=cmp_to_key(self.compare))
        return [p for i, p in enumerate(points) if i == 0 or self.compare(points[i - 1], p)]

    def show(self, expr: sp.Expr, short: bool = True) -> str:
        value = sp.S(expr).xreplace(self.witness)
        return str(value.evalf(6) if short and len(str(value)) > 11 else value)


class Piece(NamedTuple):
    lower: sp.Expr
    upper: sp.Expr
    expr: sp.Expr

    @property
    def inside(self) -> sp.Expr:
        """A point strictly between the ends."""
        if self.lower.is_infinite:
            return sp.S.Zero if self.upper.is_infinite else self.upper - 1
        return self.lower + 1 if self.upper.is_infinite else (self.lower + self.upper) / 2

    def limit(self, expr: sp.Expr, end: sp.Expr, oracle: Oracle) -> sp.Expr:
        """The limit of `expr` at one end, from inside."""
        value = sp.nan if end.is_infinite else expr.xreplace({x: end})
        zeros = {
            p: sp.S.Zero ** oracle.sign(p.exp, "role") for p in value.atoms(sp.Pow) if p.base == 0
        }
        value = value.xreplace(zeros)
        if not value.has(sp.nan, sp.zoo, sp.oo, -sp.oo):
            return value
        t, side = sp.Dummy(positive=True), -1 if end == self.lower else 1
        powers = {
            p: p.base ** (oracle.sign(p.exp) * sp.Dummy(positive=True))
            for p in expr.atoms(sp.Pow)
            if p.base.has(x) and p.exp.free_symbols - {x}
        }
        near = plain(expr.xreplace(powers)).xreplace(
            {x: side * t if end.is_infinite else end - side / t}
        )
        signed = oracle.signed(near.free_symbols & expr.free_symbols)
        try:
            limit = sp.limit(near.xreplace(signed), t, sp.oo)
        except NotImplementedError:
            limit = sp.nan
        if limit.has(sp.Limit, sp.AccumBounds, sp.nan):
            raise InvalidInput(
                f"hdsym cannot find the limit of {oracle.show(expr, False)} at {oracle.show(end)}. "
                "Simplify it."
            )
        return limit.xreplace({dummy: p for p, dummy in signed.items() if dummy})


def cut(
    expr: sp.Expr, oracle: Oracle, lower: sp.Expr = -sp.oo, upper: sp.Expr = sp.oo
) -> list[Piece]:
    """Open intervals that cover (lower, upper), on each of which `expr` is analytic.

    Where it has no real value, the piece's expression is OUTSIDE or COMPLEX.
    """
    pieces: list[Piece] = []
    waiting = [(Piece(lower, upper, expr), frozenset[sp.Expr]())]
    while waiting:
        piece, settled = waiting.pop()
        # A step comes before a root if it can, as it may switch the root off.
        switch = innermost_switch(piece.expr, settled, cuts_only=True)
        if switch is None or innermost_switch(switch[1], settled):
            switch = innermost_switch(piece.expr, settled)
        if switch is None:
            pieces.append(piece)
            continue
        node, g = switch
        roots = [
            r
            for r in _roots(g, piece, oracle)
            if oracle.compare(piece.lower, r) < 0 < oracle.compare(piece.upper, r)
        ]
        ends = [piece.lower, *oracle.sorted(roots), piece.upper]
        for part in reversed([Piece(a, b, piece.expr) for a, b in pairwise(ends)]):
            use = "strict" if isinstance(node, sp.sign | sp.Heaviside) else "order"
            sign = oracle.sign(g.xreplace({x: part.inside}), use)
            waiting.append((part._replace(expr=resolve(part.expr, node, sign)), settled | {node}))
        if len(pieces) + len(waiting) > MAX_PIECES:
            raise InvalidInput(
                f"{oracle.show(expr, False)} has more than {MAX_PIECES} pieces. Use a simpler one."
            )
    return _merged(pieces)


def _merged(pieces: list[Piece]) -> list[Piece]:
    merged = pieces[:1]
    for piece in pieces[1:]:
        if piece.expr == merged[-1].expr and not is_singular(piece.expr, piece.lower):
            merged[-1] = merged[-1]._replace(upper=piece.upper)
        else:
            merged.append(piece)
    return merged


def is_singular(expr: sp.Expr, point: sp.Expr) -> bool:
    """Whether a smooth piece has a pole or a branch point at one of its ends."""
    bases = [node.args[0] for node in expr.atoms(sp.log, sp.Pow) if _has_branch(node)]
    return any(sp.expand(base.xreplace({x: point})) in (0, sp.zoo) for base in bases if base.has(x))


def value_at(expr: sp.Expr, point: sp.Expr, oracle: Oracle) -> sp.Expr:
    """The value at a single point, which the open pieces do not give."""
    expr, settled = expr.xreplace({x: point}), frozenset[sp.Expr]()
    while switch := innermost_switch(expr, settled, cuts_only=True):
        expr = resolve(expr, switch[0], oracle.sign(switch[1]))
    return expr


def where_real(expr: sp.Basic, variables: Collection[sp.Symbol] = (x,)) -> list[sp.Rel]:
    """What the roots, logarithms and divisions in an expression require of its other symbols."""
    needs = []
    if expr.is_Pow and expr.exp.has(*variables):
        needs.append((sp.Gt, expr.base))
    elif expr.is_Pow and expr.exp.is_Rational:
        needs += [] if expr.exp.is_Integer else [(sp.Ge, expr.base)]
        needs += [] if expr.exp > 0 else [(sp.Ne, expr.base)]
    elif isinstance(expr, sp.log):
        needs.append((sp.Gt, expr.args[0]))
    elif isinstance(expr, sp.asin | sp.acos):
        needs.append((sp.Ge, 1 - expr.args[0] ** 2))
    own = [
        relation(part, 0, evaluate=False)
        for relation, part in needs
        if part.free_symbols and not part.has(*variables)
    ]
    inner = []
    # A branch of a Piecewise need be real only where it is taken.
    if isinstance(expr, sp.Add | sp.Mul | sp.Pow | sp.Function | sp.Max | sp.Min | sp.Rel):
        for arg in [expr.args[0].cond] if isinstance(expr, sp.Piecewise) else expr.args:
            inner += where_real(arg, variables)
    return inner + own  # each can be tested once those before it hold


def ranges(expr: sp.Basic, variables: Collection[sp.Symbol] = (x,)) -> list[sp.Rel]:
    """The inequalities that keep an expression's roots and logarithms real, as roles."""
    return [need for need in where_real(expr, variables) if not isinstance(need, sp.Ne)]


def _has_branch(node: sp.Basic) -> bool:
    return isinstance(node, sp.log) or bool(
        node.is_Pow and not (node.exp.is_Integer and node.exp > 0)
    )


def innermost_switch(
    expr: sp.Basic, settled: frozenset, cuts_only: bool = False
) -> tuple[sp.Basic, sp.Expr] | None:
    """An innermost node that changes its form where some g changes sign, with that g."""
    # A Piecewise's first condition comes first: a branch not taken may be undefined.
    for arg in [expr.args[0].cond] if isinstance(expr, sp.Piecewise) else expr.args:
        if found := innermost_switch(arg, settled, cuts_only):
            return found
    if isinstance(expr, sp.Abs | sp.sign | sp.Heaviside):
        return expr, expr.args[0]
    if isinstance(expr, sp.Max | sp.Min | sp.Rel):
        return expr, expr.args[0] - expr.args[1]
    if cuts_only or expr in settled or not expr.args or not expr.args[0].has(x):
        return None
    if isinstance(expr, sp.atanh):
        return expr, 1 - expr.args[0] ** 2
    if isinstance(expr, sp.tan):
        return expr, sp.cos(expr.args[0]) ** 2
    return (expr, expr.args[0]) if _has_branch(expr) else None


def resolve(expr: sp.Expr, node: sp.Basic, sign: int) -> sp.Expr:
    """The expression where the argument of a step or kink, or a comparison, has that sign."""
    if isinstance(node, sp.Abs):
        value = sign * node.args[0]
    elif isinstance(node, sp.sign | sp.Heaviside):
        value = node.func(sign, *node.args[1:])
    elif isinstance(node, sp.Max | sp.Min):
        first_wins = (sign > 0) == isinstance(node, sp.Max)
        value = node.func(node.args[0 if first_wins else 1], *node.args[2:])
    elif isinstance(node, sp.Rel):
        value = node.func(sign, 0)
    elif sign >= 0 or (node.is_Pow and node.exp.is_Integer):
        return expr
    else:
        return COMPLEX if node.is_Pow else OUTSIDE
    if value == 0:  # a step that is off also switches off an infinity
        expr = expr.replace(lambda e: e.is_Mul and node in e.args, lambda _: sp.S.Zero)
    return expr.xreplace({node: value})


def _roots(g: sp.Expr, piece: Piece, oracle: Oracle) -> list[sp.Expr]:
    """The real zeros of a g that is smooth on the piece."""
    if not g.has(x) or g.is_infinite or g.is_positive or g.is_negative:
        return []
    if g.is_Mul or g.is_Pow:
        return [r for f in (g.args if g.is_Mul else g.args[:1]) for r in _roots(f, piece, oracle)]
    terms = [term.as_independent(x, as_Add=False) for term in sp.Add.make_args(g)]
    shapes = {shape for _, shape in terms}
    only_roots = 1 in shapes and all(f.is_Pow and f.exp == sp.S.Half for f in shapes - {1})
    if only_roots and {oracle.sign(weight, "strict") for weight, _ in terms} in ({1}, {-1}):
        return []  # as for 1 + √(1 − x)
    if g.is_rational_function(x):
        poly = sp.Poly(sp.together(g).as_numer_denom()[0], x)
        c, b, a = map(poly.nth, range(3))
        if poly.degree() <= 2:
            if not oracle.sign(a, "strict"):
                return [sp.cancel(-c / b)] if oracle.sign(b, "strict") else []
            square = sp.factor(b**2 - 4 * a * c)
            root = sp.powdenest(sp.sqrt(square), force=True)
            root = sp.sqrt(square) if root.has(sp.I) else root  # it took each symbol for positive
            return [
                sp.factor((s * root - b) / (2 * a)) for s in (-1, 1) if oracle.sign(square) >= 0
            ]
        if poly.domain in (sp.ZZ, sp.QQ):
            return list(poly.real_roots())
    if g.free_symbols == {x} and _keeps_sign(g, piece):
        return []
    constant, varying = g.as_independent(x, as_Add=True)
    weight, node = varying.as_independent(x, as_Add=False)
    principal = isinstance(node, sp.LambertW) and len(node.args) == 1  # it stays above −1
    if principal and oracle.sign(weight, "strict") and oracle.sign(constant / weight - 1) >= 0:
        return []
    if isinstance(node, sp.tanh) and oracle.sign(weight, "strict"):  # solveset has no list for it
        level = -constant / weight
        is_met = oracle.sign(level + 1) > 0 and oracle.sign(level - 1) < 0
        return _roots(node.args[0] - sp.atanh(level), piece, oracle) if is_met else []
    if isinstance(node, sp.exp | Phi):  # it must take the value `level`, and it is positive
        if not oracle.sign(weight, "strict") or oracle.sign(level := -constant / weight) <= 0:
            return []
        if isinstance(node, sp.exp):
            oracle.sign(level, "strict")
            return _roots(node.args[0] - sp.log(level), piece, oracle)
        if oracle.sign(level - 1) >= 0:
            return []
    elif g.free_symbols != {x}:
        signed = g.xreplace(oracle.signed(g.free_symbols))
        if signed.is_positive or signed.is_negative:
            return []
    domain = (
        sp.S.Reals if (piece.lower + piece.upper).free_symbols else sp.Interval.open(*piece[:2])
    )
    roots = sp.solveset(g, x, domain)
    if not (roots.is_FiniteSet or roots.is_empty) or _misses_a_root(g, roots, piece, oracle):
        raise InvalidInput(
            f"hdsym cannot list the points where {oracle.show(g, False)} is zero. "
            "Write the expression as a Piecewise with explicit break points."
        )
    return list(roots)


def _misses_a_root(g: sp.Expr, roots: sp.Set, piece: Piece, oracle: Oracle) -> bool:
    """Whether samples of g change sign where none of the roots lies. sympy may leave some out."""
    g, lower, upper, *cuts = (e.xreplace(oracle.witness) for e in (g, *piece[:2], *roots))
    if not all(e.is_extended_real for e in (lower, upper, *cuts)):
        return not all(e.is_extended_real for e in cuts)
    signs: dict[int, bool] = {}
    for point in _SAMPLES:
        value = g.evalf(15, subs={x: point}) if lower < point < upper else sp.S.Zero
        if value.is_comparable and value != 0:
            gap = sum(bool(cut < point) for cut in cuts)
            if signs.setdefault(gap, bool(value > 0)) != bool(value > 0):
                return True
    return False


def _keeps_sign(g: sp.Expr, piece: Piece) -> bool:
    try:
        return any(negative_point(s * g, piece.lower, piece.upper) is None for s in (1, -1))
    except Undecided:
        return False
