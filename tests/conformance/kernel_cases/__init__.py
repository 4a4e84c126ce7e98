"""Cases for every kernel. Importing a module of cases adds its makers to `MAKERS` or `RUNNING`."""

from . import arrays, features, gradients, indexing, layers, media, numerics, reductions, sparse, text  # noqa: F401
from .common import DTYPES, FLOATS, MAKERS, RUNNING, Values, dtypes_of
from .elementwise import BINARY, UNARY

__all__ = ["BINARY", "DTYPES", "FLOATS", "MAKERS", "RUNNING", "UNARY", "Values", "dtypes_of"]
