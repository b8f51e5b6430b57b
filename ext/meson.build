package = '_pyneuro_native'

# The stamp lets pyneuro notice a build that is older than the sources beside it.
custom_target(
  output: '__init__.py',
  command: [py, files('../pyneuro/backends/cython/stamp.py')],
  capture: true,
  build_always_stale: true,
  install: true,
  install_dir: py.get_install_dir() / package,
  install_tag: 'python-runtime',
)

# With -Db_sanitize=address (see .ci/sanitize), Cython checks bounds too, and the kernels tell the
# sanitizer where each array ends.
sanitized = get_option('b_sanitize').contains('address')
checks = ['-DSANITIZED=@0@'.format(sanitized.to_int())]

cython = [
  find_program('cython'), '-3', '--depfile', '@INPUT@', '--output-file', '@OUTPUT@',
  '--directive', 'wraparound=False,cdivision=True,auto_pickle=False',
  '--directive', 'boundscheck=' + sanitized.to_string('True', 'False'),
]
# Cython enters a module in sys.modules by this name; a bare one would hide a user's kernels.py.
translated = {}
foreach name : ['kernels', 'binding']
  translated += {name: custom_target(
    input: f'@name@.pyx', output: f'@name@.c', depfile: f'@name@.c.dep',
    command: cython + ['--module-name', f'@package@.@name@'],
  )}
endforeach

dependencies = [dependency('openmp', required: false), cc.find_library('m', required: false)]
numpy_headers = run_command(py, '-c', 'import numpy; print(numpy.get_include())', check: true)

py.extension_module(
  'binding', translated['binding'],
  c_args: checks + [
    '-I' + numpy_headers.stdout().strip(), '-DNPY_NO_DEPRECATED_API=NPY_2_0_API_VERSION',
  ],
  dependencies: dependencies, subdir: package, install: true,
)

if host_machine.cpu_family() == 'x86_64'
  instruction_sets = {
    'avx512': ['-mavx512f', '-mavx512dq', '-mavx512bw', '-mavx512vl', '-mfma', '-mprefer-vector-width=512'],
    'avx2': ['-mavx2', '-mfma'],
    'baseline': [],
  }
else
  instruction_sets = {'baseline': []}
endif

common_flags = checks + [
  # Multiply-adds are fused only where the source says fma, so inlining never changes a result.
  '-ffp-contract=off',
  # Kernels read neither errno nor the exception flags; int64 arithmetic wraps.
  '-fno-math-errno', '-fno-trapping-math', '-fwrapv',
  # "cdef inline" is an order: a tile unrolls into registers only when its sizes are constants,
  # and only when gcc may unroll loops that large.
  '-DCYTHON_INLINE=inline __attribute__((always_inline))',
] + cc.get_supported_arguments('--param=max-completely-peeled-insns=2000', '--param=max-completely-peel-times=24')

foreach instruction_set, flags : instruction_sets
  foreach dtype, bytes : {'float32': '4', 'float64': '8'}
    name = f'@instruction_set@_@dtype@'
    py.extension_module(
      name, translated['kernels'],
      c_args: common_flags + flags + [f'-DREAL_BYTES=@bytes@', f'-DPyInit_kernels=PyInit_@name@'],
      dependencies: dependencies, subdir: package, install: true,
    )
  endforeach
endforeach
