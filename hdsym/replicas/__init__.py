"""The steps of a replica calculation."""
