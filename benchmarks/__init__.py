"""hdsym against what a researcher would write by hand. See docs/speed.md."""
