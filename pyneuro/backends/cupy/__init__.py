"""The cupy backend: CUDA sources, named as in ``backends/python/``, and their binding.

Beside each ``.cu`` file, the ``.py`` file of the same name plans its launches from the arguments'
shapes and strides. ``plan`` remembers those plans, ``device`` compiles and launches, ``cublas``
multiplies matrices, and ``graph`` turns a recorded step into a CUDA graph.
"""
