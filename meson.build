project('pyneuro', version: '0.1.0', meson_version: '>=1.3', default_options: ['c_std=gnu11'])

py = import('python').find_installation(pure: false)

if get_option('editable')
  # Python adds the folder in a .pth file to its search path. It may read the file in the locale's
  # encoding, so a name beyond ASCII goes in as an escaped string.
  pointer = '''
import sys
folder = sys.argv[1]
print(folder if folder.isascii() else f"import sys; sys.path.append({folder!a})")
'''
  configure_file(
    command: [py, '-c', pointer, meson.project_source_root()],
    capture: true,
    output: 'pyneuro.pth',
    install_dir: py.get_install_dir(),
  )
else
  # install_subdir takes no patterns, so caches and hidden files are listed one by one.
  leftovers = run_command(py, '-c', '''
from pathlib import Path
for pattern in ("__pycache__", ".*", "*~"):
    for path in Path("pyneuro").rglob(pattern):
        print(path.relative_to("pyneuro").as_posix())
''', check: true).stdout().splitlines()
  install_subdir(
    'pyneuro',
    install_dir: py.get_install_dir(),
    exclude_directories: leftovers,
    exclude_files: leftovers,
  )
endif

# Each missing piece is an error with -Dnative=enabled, and otherwise leaves a pure-Python install.
native = get_option('native')
native = native.require(add_languages('c', native: false, required: native))
if native.allowed()
  cc = meson.get_compiler('c')
  python_headers = py.dependency(required: native)
  native = native.require(
    host_machine.cpu_family() in ['x86_64', 'aarch64'],
    error_message: 'the kernels need an x86-64 or 64-bit Arm processor',
  ).require(
    cc.get_define('_MSC_VER') == '' and cc.compiles(
      'float x __attribute__((vector_size(16))); void f(void) { x = __builtin_convertvector(x, __typeof__(x)); }',
      name: 'vector types',
    ),
    error_message: 'the kernels need gcc 9 or later, or clang; on Windows, that of MinGW-w64',
  ).require(
    python_headers.found() and cc.has_header('Python.h', dependencies: python_headers),
    error_message: 'the kernels need Python.h',
  )
endif

if native.allowed() and host_machine.system() == 'windows'
  # Python does not look along PATH for a module's DLLs, so OpenMP's and the clock's go inside it.
  add_project_link_arguments('-static', '-pthread', language: 'c')
  if cc.get_id() == 'gcc'
    # Windows aligns the stack to 16 bytes, and gcc stores AVX registers there as if to 32 or 64.
    unaligned_moves = '-Wa,-muse-unaligned-vector-move'
    native = native.require(
      cc.has_argument(unaligned_moves),
      error_message: 'on Windows, gcc needs binutils 2.38 or later',
    )
    add_project_arguments(unaligned_moves, language: 'c')
  endif
endif

if native.allowed() and add_languages('cython', native: false, required: native)
  subdir('ext')
endif
