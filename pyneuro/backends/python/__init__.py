"""The definitions: every kernel as plain loops over lists, to be read and stepped through.

Each topic's file opens with the textbook's functions, each backward under its forward. Below
them, the functions named ``*_kernel`` unpack arrays into lists, loop over the batch, and store
the results. NumPy only holds the numbers; every sum and product is Python's own, in float64.
The faster backends are tested against what is written here.
"""
