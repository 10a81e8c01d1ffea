"""The public functions: convert the arguments, call the core, return."""

# Deep in a chain of imports NumPy can take twice as long to load, as Python keeps growing and freeing its stack.
import numpy  # noqa: F401
