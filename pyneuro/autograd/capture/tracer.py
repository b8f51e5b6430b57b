"""Follows the bytecode that a step executes, and guards each variable just before it is used.

The guard therefore stores the value from before the step, so it also detects the step's writes.
"""

import dis
import re
import sys
from collections.abc import Callable
from functools import lru_cache
from types import (
    CodeType,
    FrameType,
    GenericAlias,
    MethodType,
    MethodWrapperType,
    ModuleType,
    SimpleNamespace,
    WrapperDescriptorType,
)
from typing import Any, NamedTuple

import numpy as np

from pyneuro.autograd.capture import allowlist
from pyneuro.autograd.capture.allowlist import Source, classify_code
from pyneuro.autograd.capture.guard_builder import (
    MOVE_OUTSIDE,
    UNKNOWN,
    GuardBuilder,
    NotReplayable,
)
from pyneuro.autograd.capture.guards import MISSING
from pyneuro.autograd.capture.monitoring import enable_instruction_events
from pyneuro.autograd.tensor import Tensor

_LOCAL_OPCODE = re.compile(
    r"(BINARY|BUILD|CALL|CHECK|COMPARE|CONTAINS|CONVERT|COPY|DICT|END|FORMAT|GET|IS|JUMP|LIST|MAKE"
    r"|MAP|POP|PUSH|RETURN|SET|UNARY|UNPACK)(_\w+)?|(STORE|DELETE)_(FAST\w*|SLICE|SUBSCR)"
    r"|MATCH_(KEYS|MAPPING|SEQUENCE)|LOAD_(FAST_AND_CLEAR|SPECIAL)|CLEANUP_THROW"
    r"|FOR_ITER|NOP|NOT_TAKEN|RAISE_VARARGS|RERAISE|RESUME|SEND|SWAP|TO_BOOL|WITH_EXCEPT_START"
    r"|YIELD_VALUE"
)
"""Instructions that use only local variables, the stack, and the operands' special methods."""

_PROXY_TYPES = (super, MethodType, GenericAlias)  # they forward reads to another object
_TENSOR_SLOTS = frozenset(Tensor.__slots__)
_SLOT_WRAPPERS = (WrapperDescriptorType, MethodWrapperType)
_LOADER_MODULES = ("importlib._bootstrap", "pyneuro.backends.switch")
_ATTRIBUTE_IN_FORMAT_FIELD = re.compile(r"\{[^{}:]*\.")


class _Instruction(NamedTuple):
    handler: Callable[[Tracer, FrameType, dis.Instruction], None]
    details: dis.Instruction
    line: int | None


class _TracedCode(NamedTuple):
    code: CodeType
    source: Source
    instructions: dict[int, _Instruction]  # by offset


class Tracer:
    """A listener for ``monitoring``. It passes every read and write to a ``GuardBuilder``."""

    def __init__(self, builder: GuardBuilder, reject: Callable[[str], None]) -> None:
        self.builder, self.reject = builder, reject
        self._traced: dict[int, _TracedCode] = {}
        self._nested_code_ids: set[int] = set()
        # Monitoring does not expose the value stack. These are the values on top of it, as far as
        # an unbroken sequence of loads pushed them: enough to resolve `self.layer.weight`.
        self._stack: list[Any] = []
        self._arguments: list[Any] = []  # of the call that is about to start, if they are known
        self._source = Source.USER

    # Events

    def on_start(self, frame: FrameType, offset: int) -> object:
        code = frame.f_code
        is_known = self.builder.enter_code(code) or id(code) in self._nested_code_ids
        if id(code) in self._traced:
            return None
        source = classify_code(code, frame.f_globals)
        if is_known:
            self._traced[id(code)] = _TracedCode(code, source, _decode_instructions(code))
            self._nested_code_ids.update(id(c) for c in code.co_consts if type(c) is CodeType)
            enable_instruction_events(code)
        elif source in (Source.USER, Source.PYNEURO):
            if self._is_loading(frame):
                return None
            if source is Source.USER:
                self.builder.location = f"{code.co_filename}, line {code.co_firstlineno}"
            raise NotReplayable(
                f"{code.co_qualname} is called indirectly, so its variables cannot be guarded; "
                "call it by name, or outside the captured function"
            )
        elif source is not Source.STANDARD_LIBRARY:
            return sys.monitoring.DISABLE  # only replay-safe code can call a library
        return None

    def _is_loading(self, frame: FrameType) -> bool:
        """Whether replay-safe code is importing a module or loading a backend."""
        caller = frame.f_back
        while caller is not None and id(caller.f_code) not in self._traced:
            if caller.f_globals.get("__name__") in _LOADER_MODULES:
                return True
            if caller.f_globals.get("__package__") == __package__:
                break
            caller = caller.f_back
        return False

    def on_instruction(self, frame: FrameType, offset: int) -> None:
        if traced := self._traced.get(id(frame.f_code)):
            handler, details, line = traced.instructions[offset]
            self._source = traced.source
            if traced.source is Source.USER and line:
                self.builder.location = f"{traced.code.co_filename}, line {line}"
            handler(self, frame, details)

    def on_call(self, frame: FrameType, offset: int, function: Any, first_argument: Any) -> None:
        if id(frame.f_code) not in self._traced:
            return
        arguments, self._arguments = self._arguments, []
        if function is type and len(arguments) == 1:
            self._stack.append(type(first_argument))
        elif function is id:
            if id(first_argument) in self.builder.input_ids:
                raise NotReplayable("id() of a tensor argument differs between calls; use `is`")
        elif id(function) in allowlist.REFLECTIVE_FUNCTION_IDS:
            if first_argument is sys.monitoring.MISSING:
                raise NotReplayable(f"vars() without an argument is not supported; {MOVE_OUTSIDE}")
            if len(arguments) > 1 and type(arguments[1]) is str:
                self._access_attribute(first_argument, arguments[1], is_tracked=False)
            else:
                self.builder.guard_all_attributes(first_argument)
        elif type(function) in _SLOT_WRAPPERS and function.__name__ in allowlist.REFLECTIVE_METHODS:
            self.builder.guard_all_attributes(getattr(function, "__self__", first_argument))

    def on_raise(self, frame: FrameType, offset: int, error: BaseException) -> None:
        if id(frame.f_code) in self._traced:
            self._clear_stack()
            if isinstance(error, AttributeError) and error.name:
                self.builder.guard_attribute(error.obj, error.name)

    # Instructions

    def _skip(self, frame: FrameType, instruction: dis.Instruction) -> None:
        pass

    def _run_local(self, frame: FrameType, instruction: dis.Instruction) -> None:
        self._arguments = []
        if self._stack:
            self._clear_stack()

    def _call(self, frame: FrameType, instruction: dis.Instruction) -> None:
        count = instruction.argval
        self._arguments = self._stack[-count:] if 0 < count <= len(self._stack) else []
        self._clear_stack()

    def _clear_stack(self) -> None:
        for value in self._stack:
            if type(value) in (ModuleType, SimpleNamespace):
                self.builder.mark_untracked(value)
        self._stack = []

    def _pop(self) -> Any:
        return self._stack.pop() if self._stack else UNKNOWN

    def _load_constant(self, frame: FrameType, instruction: dis.Instruction) -> None:
        is_common = instruction.opname == "LOAD_COMMON_CONSTANT"  # such as None; argval is an index
        self._stack.append(UNKNOWN if is_common else instruction.argval)

    def _load_locals(self, frame: FrameType, instruction: dis.Instruction) -> None:
        names, variables = instruction.argval, frame.f_locals
        for name in names if type(names) is tuple else (names,):
            self._stack.append(variables.get(name, UNKNOWN))

    def _load_cell(self, frame: FrameType, instruction: dis.Instruction) -> None:
        self.builder.guard_cells(instruction.argval, is_read=True)
        self._load_locals(frame, instruction)

    def _store_cell(self, frame: FrameType, instruction: dis.Instruction) -> None:
        self.builder.guard_cells(instruction.argval, is_read=False)
        self._clear_stack()

    def _load_global(self, frame: FrameType, instruction: dis.Instruction) -> None:
        name = instruction.argval
        if self._source is Source.PYNEURO and name not in frame.f_globals:
            value = frame.f_builtins.get(name, MISSING)
        elif (value := self.builder.guard_variable(frame.f_globals, name)) is MISSING:
            value = self.builder.guard_variable(frame.f_builtins, name)
        if not (id(value) in allowlist.REFLECTIVE_FUNCTION_IDS and _is_callee(instruction)):
            self.builder.add_object(value, f"`{name}`", is_tracked=True)
        self._stack.append(value)

    def _store_global(self, frame: FrameType, instruction: dis.Instruction) -> None:
        self.builder.guard_variable(frame.f_globals, instruction.argval)
        self._clear_stack()

    def _load_attribute(self, frame: FrameType, instruction: dis.Instruction) -> None:
        receiver, name = self._pop(), instruction.argval
        if name in allowlist.REFLECTIVE_METHODS and not _is_callee(instruction):
            raise NotReplayable(f"`{name}` is used as a value; call it directly")
        if name in ("format", "format_map") and _may_format_attributes(receiver):
            raise NotReplayable(f"str.{name} may read attributes; use an f-string")
        self._stack.append(self._access_attribute(receiver, name))

    def _load_unknown_attribute(self, frame: FrameType, instruction: dis.Instruction) -> None:
        self._clear_stack()
        self._load_attribute(frame, instruction)

    def _store_attribute(self, frame: FrameType, instruction: dis.Instruction) -> None:
        self._access_attribute(self._pop(), instruction.argval, is_write=True, is_tracked=False)
        self._clear_stack()

    def _access_attribute(
        self, receiver: Any, name: str, is_write: bool = False, is_tracked: bool = True
    ) -> Any:
        is_private = name in _TENSOR_SLOTS and self._source is Source.USER
        is_private = is_private and (receiver is UNKNOWN or issubclass(type(receiver), Tensor))
        is_raw_memory = type(receiver) is np.ndarray and name in ("base", "data")
        if is_private or is_raw_memory or allowlist.is_introspection(name):
            raise NotReplayable(f"the attribute `{name}` cannot be guarded; {MOVE_OUTSIDE}")
        if receiver is not UNKNOWN and type(receiver) not in _PROXY_TYPES:
            return self.builder.guard_attribute(receiver, name, is_tracked)
        self.builder.guard_attribute_everywhere(name, is_write)
        return UNKNOWN

    def _import_module(self, frame: FrameType, instruction: dis.Instruction) -> None:
        name = instruction.argval
        _, level = self._pop(), self._pop()
        if level != 0 or name not in sys.modules:
            raise NotReplayable(
                f"the import of {name!r} is not traced; move it out of the function"
            )
        self._clear_stack()
        for key in (name, name.partition(".")[0]):
            self.builder.add_object(self.builder.guard_variable(sys.modules, key), f"`{key}`")

    def _import_name(self, frame: FrameType, instruction: dis.Instruction) -> None:
        self._clear_stack()
        self._access_attribute(UNKNOWN, instruction.argval)

    def _reject_instruction(self, frame: FrameType, instruction: dis.Instruction) -> None:
        raise NotReplayable(f"the instruction {instruction.opname} is not traced; {MOVE_OUTSIDE}")


_HANDLERS = dict.fromkeys(filter(_LOCAL_OPCODE.fullmatch, dis.opmap), Tracer._run_local) | {
    opname: handler
    for opnames, handler in {
        "CALL": Tracer._call,
        "EXTENDED_ARG": Tracer._skip,
        "LOAD_CONST LOAD_SMALL_INT LOAD_COMMON_CONSTANT": Tracer._load_constant,
        "LOAD_FAST LOAD_FAST_BORROW LOAD_FAST_CHECK LOAD_FAST_LOAD_FAST": Tracer._load_locals,
        "LOAD_FAST_BORROW_LOAD_FAST_BORROW": Tracer._load_locals,
        "LOAD_DEREF": Tracer._load_cell,
        "STORE_DEREF DELETE_DEREF": Tracer._store_cell,
        "LOAD_GLOBAL": Tracer._load_global,
        "STORE_GLOBAL DELETE_GLOBAL": Tracer._store_global,
        "LOAD_ATTR": Tracer._load_attribute,
        "LOAD_SUPER_ATTR": Tracer._load_unknown_attribute,
        "STORE_ATTR DELETE_ATTR": Tracer._store_attribute,
        "IMPORT_NAME": Tracer._import_module,
        "IMPORT_FROM": Tracer._import_name,
    }.items()
    for opname in opnames.split()
}


def _may_format_attributes(template: object) -> bool:
    if isinstance(template, str):
        return _ATTRIBUTE_IN_FORMAT_FIELD.search(template) is not None
    return template is UNKNOWN or template is str


def _is_callee(instruction: dis.Instruction) -> bool:
    """The low bit of a load's argument says that the value is called, and used in no other way."""
    return bool((instruction.arg or 0) & 1)


@lru_cache(maxsize=1024)
def _decode_instructions(code: CodeType) -> dict[int, _Instruction]:
    return {
        details.offset: _Instruction(
            _HANDLERS.get(details.opname, Tracer._reject_instruction), details, details.line_number
        )
        for details in dis.get_instructions(code)
    }
