import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the tests run in parallel processes
os.environ.setdefault("MPLBACKEND", "Agg")

from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")
