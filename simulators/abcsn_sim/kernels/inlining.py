"""A quicker compiler for functions that are only ever inlined into kernels.

numba would optimise each of them, with all that it calls, and make machine code that never runs.
That is a quarter of the time of a first simulation, and the kernels are as fast without it.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _WithoutMachineCode(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        """It is optimised as part of each kernel that calls it."""

    def _finalize_specific(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # numba keeps this copy for the callers
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"  # LLVM generates no code for these
        super()._finalize_specific()


class InliningCompiler(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        codegen = self.state.targetctx.codegen()
        self.state.library = _WithoutMachineCode(codegen, function.__qualname__)
        return super().compile_extra(function)
