"""Packs: vector registers as a Numba type.

A pack holds one number for each of `lanes(array)` rows, so a kernel reads like code for one row and runs
on many. Unlike a loop left to the compiler, a pack stays in registers between loop rounds. LLVM maps it
to whatever the processor has. The functions here exist only inside kernels, and check no bounds: each
body takes a `Site` and emits the instructions for one call.
"""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numba
from llvmlite import ir
from numba.core import cgutils, codegen, types
from numba.core.typing import templates
from numba.extending import lower_builtin, models, register_model

_CPU = numba.config.CPU_FEATURES
_HAS_AVX512 = "+avx512f" in (codegen.get_host_cpu_features() if _CPU is None else _CPU)
REGISTER_BYTES = 64 if _HAS_AVX512 else 32
# Four packs of sums, one of input and a few temporaries fill the processor's registers.
PACK_BYTES = 256 if _HAS_AVX512 else 64
SINGLE_LANES, DOUBLE_LANES = PACK_BYTES // 4, PACK_BYTES // 8
"""`lanes` of float32 and of float64, for code outside kernels."""

Pack = Any
"""Supports + - * /, negation, `abs` and comparisons, with another pack or with a number."""

_I32 = ir.IntType(32)
_I64 = ir.IntType(64)


class _PackType(types.Type):  # type: ignore[misc]
    """A pack of `dtype`, or the mask that comparing two such packs gives."""

    def __init__(self, dtype: Any, is_mask: bool = False) -> None:
        super().__init__(f"{'Mask' if is_mask else 'Pack'}({dtype})")
        self.dtype = dtype
        self.lanes = PACK_BYTES * 8 // dtype.bitwidth
        self.register_lanes = REGISTER_BYTES * 8 // dtype.bitwidth
        number = ir.FloatType() if dtype.bitwidth == 32 else ir.DoubleType()
        self.vector = ir.VectorType(ir.IntType(1) if is_mask else number, self.lanes)


@register_model(_PackType)
class _PackModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, pack: _PackType) -> None:
        super().__init__(manager, pack, pack.vector)


class Site(NamedTuple):
    """One call being compiled: its argument types and values, and the builder that emits its code."""

    context: Any
    builder: Any
    kinds: tuple[Any, ...]
    values: tuple[Any, ...]

    @property
    def pack(self) -> _PackType:
        return _pack_of(self.kinds)

    def integer(self, position: int) -> Any:
        return self.context.cast(self.builder, self.values[position], self.kinds[position], types.intp)

    def array(self, position: int) -> Any:
        return self.context.make_array(self.kinds[position])(self.context, self.builder, self.values[position])

    def operand(self, position: int) -> Any:
        """An argument as a vector. A number fills every lane."""
        kind, value, pack = self.kinds[position], self.values[position], self.pack
        if isinstance(kind, _PackType):
            return value
        return self.filled(self.context.cast(self.builder, value, kind, pack.dtype), pack.lanes)

    def filled(self, number: Any, count: int) -> Any:
        single = self.builder.insert_element(ir.VectorType(number.type, count)(ir.Undefined), number, _I32(0))
        return self.shuffle(single, single, [0] * count)

    def address(self, position: int, index: list[Any], vector: Any) -> Any:
        """Where `array[index]` of a C-ordered array starts, as a pointer to `vector`."""
        array = self.array(position)
        offset = _I64(0)
        for axis, size in enumerate(cgutils.unpack_tuple(self.builder, array.shape)):
            offset = self.builder.add(self.builder.mul(offset, size), index[axis] if axis < len(index) else _I64(0))
        return self.builder.bitcast(self.builder.gep(array.data, [offset]), vector.as_pointer())

    def indexed(self, position: int) -> Any:
        """The pack that the array at `position` and the arguments after it point to."""
        index = [self.integer(later) for later in range(position + 1, len(self.values))]
        return self.address(position, index, self.pack.vector)

    def masked_load(self, position: int, first: Any, mask: Any) -> Any:
        """Of a flat array, in its own type. The other lanes are 0, and their memory is left alone."""
        vector = ir.VectorType(self.context.get_data_type(self.kinds[position].dtype), mask.type.count)
        address = self.address(position, [first], vector)
        return self.call("masked.load", vector, vector, address, _I32(1), mask, vector(None))

    def shuffle(self, first: Any, second: Any, picks: Any) -> Any:
        return self.builder.shuffle_vector(first, second, ir.VectorType(_I32, len(picks))(list(picks)))

    def call(self, name: str, result: Any, vector: Any, *operands: Any) -> Any:
        """One of LLVM's intrinsics, in its form for `vector`."""
        signature = ir.FunctionType(result, [operand.type for operand in operands])
        full_name = f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}"
        return self.builder.call(cgutils.get_or_insert_function(self.builder.module, signature, full_name), operands)

    def llvm(self, name: str, *operands: Any) -> Any:
        return self.call(name, self.pack.vector, self.pack.vector, *operands)

    def keep(self, comparison: str, first: Any, second: Any) -> Any:
        return self.builder.select(self.builder.fcmp_ordered(comparison, first, second), first, second)

    def fold(self, combine: Callable[[Any, Any], Any]) -> Any:
        """Combine the lanes pairwise, in a fixed order."""
        value = self.values[0]
        while (count := value.type.count) > 1:
            halves = range(count // 2), range(count // 2, count)
            value = combine(*(self.shuffle(value, value, half) for half in halves))
        return self.builder.extract_element(value, _I32(0))


def _pack_of(kinds: tuple[Any, ...]) -> _PackType:
    return _PackType(next(kind.dtype for kind in kinds if isinstance(kind, (_PackType, types.Array))))


def _register(name: Any, returns: Callable[[_PackType], Any], emit: Callable[[Site], Any], *forms: Any) -> None:
    """Teach Numba `name`: for any arguments, or, to leave its other meanings alone, for the given `forms`."""

    class Template(templates.AbstractTemplate):  # type: ignore[misc]
        key = name

        def generic(self, kinds: tuple[Any, ...], _keywords: Any) -> Any:
            if forms and not any(isinstance(kind, _PackType) for kind in kinds):
                return None
            return returns(_pack_of(kinds))(*map(types.unliteral, kinds))

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = emit(Site(context, builder, signature.args, tuple(values)))
        return context.get_dummy_value() if result is None else result

    templates.infer_global(name, types.Function(Template))
    for form in forms or [(types.VarArg(types.Any),)]:
        lower_builtin(name, *form)(lower)


def primitive(returns: Callable[[_PackType], Any]) -> Callable[[Callable[[Site], Any]], Callable[..., Any]]:
    """Make an emitter callable from kernels. `returns` maps the call's pack type to its result type."""

    def decorate(emit: Callable[[Site], Any]) -> Callable[..., Any]:
        _register(emit, returns, emit)
        return emit

    return decorate


def _same(pack: _PackType) -> Any:
    return pack


def _number(pack: _PackType) -> Any:
    return pack.dtype


def _register_operators() -> None:
    forms = [(_PackType, _PackType), (_PackType, types.Number), (types.Number, _PackType)]
    for name, instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():

        def compute(site: Site, instruction: str = instruction) -> Any:
            # Fusing a multiply into an add is the only liberty, so every lane rounds alike.
            return getattr(site.builder, instruction)(site.operand(0), site.operand(1), flags=["contract"])

        _register(getattr(operator, name), _same, compute, *forms)
        _register(getattr(operator, f"i{name}"), _same, compute, *forms)
    for name, symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():

        def compare(site: Site, symbol: str = symbol) -> Any:
            return site.builder.fcmp_ordered(symbol, site.operand(0), site.operand(1))

        _register(getattr(operator, name), lambda pack: _PackType(pack.dtype, is_mask=True), compare, *forms)
    _register(abs, _same, lambda site: site.llvm("fabs", site.values[0]), (_PackType,))
    _register(operator.neg, _same, lambda site: site.builder.fneg(site.values[0]), (_PackType,))


_register_operators()


@primitive(lambda _pack: types.intp)
def lanes(site: Site) -> Any:
    """`lanes(like)`: how many numbers a pack of that array's or pack's precision holds. A constant."""
    return _I64(site.pack.lanes)


@primitive(_same)
def splat(site: Site) -> Any:
    """`splat(like, number)`: the number in every lane, in the precision of an array or pack."""
    return site.operand(1)


@primitive(_same)
def load(site: Site) -> Any:
    """`load(array, *index)`: the consecutive numbers that start at `array[index]`. Missing indices are 0."""
    return site.builder.load(site.indexed(0), align=4, typ=site.pack.vector)


@primitive(lambda _pack: types.none)
def store(site: Site) -> None:
    """`store(pack, array, *index)`: the reverse of `load`."""
    site.builder.store(site.values[0], site.indexed(1), align=4)


def _within(site: Site, position: int) -> Any:
    """The mask of the lanes that lie inside the flat array at `position`, from the index that follows it."""
    builder, count = site.builder, site.pack.lanes
    left = builder.sub(site.array(position).nitems, site.integer(position + 1))
    left = builder.trunc(builder.select(builder.icmp_signed("<", left, _I64(count)), left, _I64(count)), _I32)
    return builder.icmp_signed("<", ir.VectorType(_I32, count)(list(range(count))), site.filled(left, count))


def _converted(site: Site, value: Any, target: Any) -> Any:
    """A vector as one of another type of number."""
    if isinstance(value.type.element, ir.IntType):
        return site.builder.sitofp(value, target)
    if isinstance(target.element, ir.IntType):
        return site.builder.fptosi(value, target)
    return (site.builder.fpext if target.element == ir.DoubleType() else site.builder.fptrunc)(value, target)


@primitive(_same)
def read(site: Site) -> Any:
    """`read(like, array, first)`: as `load`, but from a flat array of any type, and 0 beyond its end."""
    return _converted(site, site.masked_load(1, site.integer(2), _within(site, 1)), site.pack.vector)


@primitive(lambda _pack: types.none)
def write(site: Site) -> None:
    """`write(pack, array, first)`: the reverse of `read`."""
    vector = ir.VectorType(site.context.get_data_type(site.kinds[1].dtype), site.pack.lanes)
    value, address = _converted(site, site.values[0], vector), site.address(1, [site.integer(2)], vector)
    site.call("masked.store", ir.VoidType(), vector, value, address, _I32(1), _within(site, 1))


@primitive(lambda _pack: types.intp)
def address_of(site: Site) -> Any:
    """`address_of(array, *index)`, in bytes. Any index is harmless."""
    return site.builder.ptrtoint(site.indexed(0), _I64)


@numba.extending.intrinsic  # type: ignore[untyped-decorator]
def prefetch(_context: Any, address: Any) -> Any:
    """Start to fetch from memory the cache line of an address. Any address is harmless."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> None:
        emit_prefetch(builder, builder.inttoptr(values[0], cgutils.voidptr_t))

    return types.none(types.intp), emit


def emit_prefetch(builder: Any, pointer: Any) -> None:
    signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _I32, _I32, _I32])
    function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
    builder.call(function, [builder.bitcast(pointer, cgutils.voidptr_t), _I32(0), _I32(2), _I32(1)])


@primitive(_same)
def where(site: Site) -> Any:
    """`where(mask, if_true, if_false)`"""
    return site.builder.select(site.values[0], site.operand(1), site.operand(2))


@primitive(_same)
def minimum(site: Site) -> Any:
    return site.keep("<", site.operand(0), site.operand(1))


@primitive(_same)
def maximum(site: Site) -> Any:
    return site.keep(">", site.operand(0), site.operand(1))


def _by_bits(site: Site, comparison: str) -> Any:
    if not _HAS_AVX512:
        return site.keep(comparison, *site.values)
    first, second = (site.builder.bitcast(value, _float_layout(site.pack)[0]) for value in site.values)
    kept = site.builder.select(site.builder.icmp_signed(comparison, first, second), first, second)
    return site.builder.bitcast(kept, site.pack.vector)


@primitive(_same)
def shorter(site: Site) -> Any:
    """`minimum` of two packs from 0 up. Those rank as their bits do, which more of the processor can compare."""
    return _by_bits(site, "<")


@primitive(_same)
def longer(site: Site) -> Any:
    """`maximum`, as `shorter` is `minimum`."""
    return _by_bits(site, ">")


@primitive(_same)
def sqrt(site: Site) -> Any:
    return site.llvm("sqrt", site.values[0])


@primitive(_same)
def rint(site: Site) -> Any:
    return site.llvm("rint", site.values[0])


@primitive(_number)
def total(site: Site) -> Any:
    """The sum of a pack's lanes."""
    return site.fold(lambda first, second: site.builder.fadd(first, second, flags=["contract"]))


@primitive(_number)
def smallest(site: Site) -> Any:
    """The least of a pack's lanes."""
    return site.fold(lambda first, second: site.keep("<", first, second))


@primitive(lambda _pack: types.int64)
def bits(site: Site) -> Any:
    """A mask as a whole number, lane 0 in the lowest bit. Walk it with `lowest_bit` and `n &= n - 1`."""
    packed = site.builder.bitcast(site.values[0], ir.IntType(site.pack.lanes))
    return site.builder.zext(packed, _I64)


@numba.extending.intrinsic  # type: ignore[untyped-decorator]
def lowest_bit(_context: Any, number: Any) -> Any:
    return types.int64(types.int64), lambda _c, builder, _s, values: builder.cttz(values[0], cgutils.true_bit)


def _float_layout(pack: _PackType) -> tuple[Any, int, int]:
    """The integer vector of the same size, the bits of the fraction, and the exponent's bias."""
    width = pack.dtype.bitwidth
    return ir.VectorType(ir.IntType(width), pack.lanes), *((23, 127) if width == 32 else (52, 1023))


@primitive(_same)
def power_of_two(site: Site) -> Any:
    """2 to the power of whole numbers. The least exponent (-127 or -1023) gives 0."""
    whole, fraction_bits, bias = _float_layout(site.pack)
    builder, vector = site.builder, site.pack.vector
    # Adding 2^fraction_bits leaves the biased exponent in the lowest bits.
    biased = builder.fadd(site.values[0], vector(float(2**fraction_bits + bias)), flags=["contract"])
    return builder.bitcast(builder.shl(builder.bitcast(biased, whole), whole(fraction_bits)), vector)


@primitive(_same)
def exponent(site: Site) -> Any:
    """floor(log2(x)) for positive x, and the least exponent for 0."""
    whole, fraction_bits, bias = _float_layout(site.pack)
    builder, vector = site.builder, site.pack.vector
    biased = builder.lshr(builder.bitcast(site.values[0], whole), whole(fraction_bits))
    carrier = builder.or_(biased, whole((fraction_bits + bias) << fraction_bits))
    return builder.fsub(builder.bitcast(carrier, vector), vector(float(2**fraction_bits + bias)), flags=["contract"])
