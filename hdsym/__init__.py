"""Symbolic and numeric derivations in high-dimensional inference."""

from hdsym.checking.derivation import Derivation as Derivation
from hdsym.checking.derivation import StepFailed as StepFailed
from hdsym.checking.report import write_report as write_report
from hdsym.checking.verify import verify as verify
