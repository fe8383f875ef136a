"""`follow`: the branches of a system along one parameter."""

from typing import TYPE_CHECKING, Any

from hdsym.equations.diagram import Diagram
from hdsym.numeric.answer import Digits

if TYPE_CHECKING:
    from hdsym.equations.equations import Equations


def follow(equations: "Equations", name: Any, span: Any, values: Any, digits: Digits) -> Diagram:
    raise NotImplementedError
