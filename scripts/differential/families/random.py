"""Random ops. Only the shapes of their outputs are recorded."""

from ..case import Case, Family
from ..graph import Tensor

cases = Family()


def _seed(c: Case) -> list[Tensor]:
    """The inputs that stand in for state, which differ by generation of op."""
    c.deterministic = False
    if not c.op.startswith("Stateless"):
        return []
    if c.op.endswith("V2") and "Gamma" not in c.op or c.op == "StatelessShuffle":
        return [c.data([1], "uint64"), c.data([2], "uint64"), c.const(1)]
    return [c.data([2], "int32")]


@cases("RandomUniform RandomStandardNormal TruncatedNormal", 12)
@cases(
    """StatelessRandomUniform StatelessRandomNormal StatelessTruncatedNormal
    StatelessRandomUniformV2 StatelessRandomNormalV2 StatelessTruncatedNormalV2""",
    10,
)
def floats(c: Case) -> None:
    c.emit(c.index(c.shape()), *_seed(c), dtype="float32")


@cases("RandomUniformInt StatelessRandomUniformInt StatelessRandomUniformIntV2", 14)
def integers(c: Case) -> None:
    c.emit(c.index(c.shape()), *_seed(c), c.known(0), c.known(c.between(1, 5)))


@cases("StatelessRandomUniformFullInt StatelessRandomUniformFullIntV2", 6)
def bits(c: Case) -> None:
    c.emit(c.index(c.shape()), *_seed(c), dtype="int32")


@cases("StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg", 6)
def key_and_counter(c: Case) -> None:
    c.emit(*_seed(c))


@cases("StatelessRandomGetAlg", 1)
def algorithm(c: Case) -> None:
    c.emit()


@cases("RandomShuffle StatelessShuffle", 7)
def shuffle(c: Case) -> None:
    c.emit(c.small(c.shape(0, 3), "int32"), *_seed(c))


@cases("Multinomial StatelessMultinomial", 16)
def multinomial(c: Case) -> None:
    c.emit(c.data(c.shape(2, 2)), c.known(c.size()), *_seed(c))


@cases("RandomGamma RandomPoissonV2", 10)
def appended_parameters(c: Case) -> None:
    c.emit(c.index(c.shape(0, 2)), *_seed(c), c.data(c.shape(0, 2)))


@cases("StatelessRandomGammaV2 StatelessRandomPoisson", 8)
def trailing_parameters(c: Case) -> None:
    shape = c.full_shape(1, 3)
    attrs = {"dtype": "int32"} if "Poisson" in c.op else {}
    c.emit(c.index(shape), *_seed(c), c.data(shape[c.between(0, 2) :]), **attrs)


@cases("ParameterizedTruncatedNormal", 10)
def bounded_normal(c: Case) -> None:
    shape = c.full_shape(1, 3)
    moments = [c.data(c.pick([], shape[:1])) for _ in range(2)]
    c.emit(c.index(shape), *_seed(c), *moments, c.const(-1, "float32"), c.const(3, "float32"))
