"""A limit on the work of a search. Unlike one on its time, it is the same on every machine."""

from hdsym.errors import AccuracyError


class Budget:
    """`spend` raises AccuracyError with the message once the work is used up, and ever after."""

    def __init__(self, work: float, message: str) -> None:
        self.left, self.message = work, message

    def spend(self, work: float) -> None:
        self.left -= work
        if self.left < 0:
            raise AccuracyError(self.message)
