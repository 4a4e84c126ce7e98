"""Cases for every kernel. Importing a module of cases adds its makers to `MAKERS`."""

from . import arrays, indexing, reductions  # noqa: F401
from .common import DTYPES, FLOATS, MAKERS, Values, dtypes_of
from .elementwise import BINARY, UNARY

__all__ = ["BINARY", "DTYPES", "FLOATS", "MAKERS", "UNARY", "Values", "dtypes_of"]
