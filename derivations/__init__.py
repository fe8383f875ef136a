"""Scripts that derive and check the results of the sources. docs/checking.md has the convention."""

from hdsym.derivations import run, scripts

__all__ = ["run", "scripts"]
