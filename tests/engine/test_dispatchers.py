import numpy as np
import pytest

from softedge_engine.simd.jit import inlined, kernel, routine


@pytest.mark.parametrize("compiled", [routine, inlined])
def test_a_callee_is_compiled_once_for_all_constants(compiled):
    @compiled
    def term(values, place, doubled):
        return values[place] * (2 if doubled else 1)

    @routine
    def pair(values):
        return term(values, 0, True) + term(values, 1, doubled=False)

    @kernel
    def total(values, place):
        return pair(values) + term(values, place, place > 0)

    total._cache.disable()
    assert total(np.array([1.0, 10.0, 100.0]), 2) == 212
    assert len(term.signatures) == 1
