"""How a hook is put into torch."""

import functools
import sys
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch._compile import _disable_dynamo

Hook = Callable[..., Any]  # gets the plain function, and then its arguments
Function = TypeVar("Function", bound=Callable[..., Any])
is_compiling = getattr(torch.compiler, "is_compiling", bool)  # from PyTorch 2.3


def wrap(owner: object, name: str, hook: Hook) -> None:
    plain = getattr(owner, name)

    @functools.wraps(plain)
    def hooked(*given: Any, **named: Any) -> Any:
        return hook(plain, *given, **named)

    setattr(owner, name, hooked)


def in_subclasses(base: type, hooks: dict[str, Hook]) -> None:
    """Wherever one defines such a method, now or later."""

    def patch(kind: type) -> None:
        for name in hooks.keys() & vars(kind).keys():
            wrap(kind, name, hooks[name])

    def patch_new(kind: type, **named: Any) -> None:
        super(base, kind).__init_subclass__(**named)  # type: ignore[arg-type]
        patch(kind)

    for kind in (base, *base.__subclasses__()):
        patch(kind)
    base.__init_subclass__ = classmethod(patch_new)  # type: ignore[assignment,method-assign,arg-type]


def outside_compiler(function: Function) -> Function:
    """torch.compile must not trace it. A script that has not loaded the compiler is spared that."""
    untraced = _disable_dynamo(lambda *given: function(*given))  # it cannot mark a method

    @functools.wraps(function)
    def call(*given: Any) -> Any:
        return (untraced if "torch._dynamo" in sys.modules else function)(*given)

    return call  # type: ignore[return-value]
