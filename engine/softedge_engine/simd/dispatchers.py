"""Numba's dispatchers, without work that a first start would wait for and no kernel gains from.

Together the two changes take a third off the time to compile.
"""

from typing import Any

from numba.core import codegen, compiler, registry, types


class Kernel(registry.CPUDispatcher):  # type: ignore[misc]
    """Compiled once for each type of argument, where Numba would compile again for each constant that is passed.

    LLVM still folds constants into a callee that is inlined.
    """

    def get_call_template(self, args: tuple[Any, ...], kws: dict[str, Any]) -> Any:
        named = {name: types.unliteral(kind) for name, kind in kws.items()}
        return super().get_call_template(tuple(map(types.unliteral, args)), named)


class Routine(Kernel):
    """Stays LLVM code, which each kernel that calls it optimises and turns into machine code as part of itself.

    Numba would also do both for the routine alone, and so once more at each level of calls.
    """

    def __init__(self, function: Any, targetoptions: dict[str, Any]) -> None:
        super().__init__(function, targetoptions=targetoptions, pipeline_class=_Compiler)

    def add_overload(self, result: Any) -> None:
        """With no machine code there is no entry point, which callers need only as a key."""
        result = result._replace(entry_point=object())
        result.target_context.insert_user_function(result.entry_point, result.fndesc, [result.library])
        self.overloads[result.signature.args] = result


class _Compiler(compiler.Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        self.state.flags.no_compile = True
        self.state.library = _LinkedOnly(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class _LinkedOnly(codegen.JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        """The kernel does."""

    def _finalize_final_module(self) -> None:
        self._finalized = True
