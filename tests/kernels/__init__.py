"""One table of kernel cases (``cases/``), and the tests that run it on every backend."""
