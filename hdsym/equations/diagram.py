"""What `follow` gives: branches of solutions, and their special points."""

from hdsym.numeric.inputs import Frozen


class Diagram(Frozen):
    """The solutions of `Equations` along one parameter."""
