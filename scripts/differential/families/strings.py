"""String ops."""

from typing import Any

from ..case import Case, Family, cycle

cases = Family()

ELEMENTWISE: dict[str, dict[str, Any]] = {
    "StringLower": {},
    "StringUpper": {},
    "StringStrip": {},
    "StringLength": {},
    "EncodeBase64": {},
    "StaticRegexFullMatch": {"pattern": "a.*"},
    "StaticRegexReplace": {"pattern": "a", "rewrite": "b"},
    "StringToHashBucket": {"num_buckets": 7},
    "StringToHashBucketFast": {"num_buckets": 7},
    "StringToHashBucketStrong": {"num_buckets": 7, "key": [1, 2]},
    "UnicodeTranscode": {"input_encoding": "UTF-8", "output_encoding": "UTF-8"},
}


@cases(" ".join(ELEMENTWISE), 4)
def elementwise(c: Case) -> None:
    c.emit(c.small(c.shape(0, 3), "string"), **ELEMENTWISE[c.op])


@cases("DecodeBase64 StringToNumber", 5)
def decode_digits(c: Case) -> None:
    c.emit(c.data(c.shape(0, 3), "string", cycle("1234")))


@cases("AsString UnicodeScript", 5)
def from_numbers(c: Case) -> None:
    c.emit(c.small(c.shape(0, 3), "int32", low=0))


@cases("RegexFullMatch RegexReplace", 10)
def regex(c: Case) -> None:
    patterns = [c.known("a", "string") for _ in range(1 + (c.op == "RegexReplace"))]
    c.emit(c.small(c.shape(0, 3), "string"), *patterns)


@cases("StringJoin", 24)
def join(c: Case) -> None:
    shape = c.shape(1, 3)
    c.emit([c.small(c.pick(shape, shape, []), "string") for _ in range(c.between(1, 3))])


@cases("ReduceJoin", 26)
def reduce_join(c: Case) -> None:
    shape = c.shape(0, 3)
    c.emit(c.data(shape, "string"), c.known(c.axes(len(shape))), keep_dims=c.chance())


@cases("UnsortedSegmentJoin", 12)
def segment_join(c: Case) -> None:
    shape, count = c.shape(1, 3), c.between(1, 3)
    c.emit(c.data(shape, "string"), c.below(count, shape[:1]), c.known(count))


@cases("StringFormat", 5)
def string_format(c: Case) -> None:
    c.emit([c.data(c.shape())], template=c.usually("%s", "%s %s"))


@cases("StringSplit StringSplitV2", 20)
def split(c: Case) -> None:
    c.emit(c.small([c.size()], "string"), c.known(c.pick(" ", ""), "string"))


@cases("Substr", 28)
def substr(c: Case) -> None:
    shape = c.shape(0, c.usually(2, 3))
    spans = c.pick([], shape, c.broadcastable(shape))
    start, length = c.data(spans, "int32", cycle(0)), c.data(spans, "int32")
    c.emit(c.data(shape, "string"), start, length)


@cases("StringNGrams", 22)
def ngrams(c: Case) -> None:
    count = c.size()
    inputs = c.data([count], "string"), c.long([0, c.between(0, count), count])
    pads = {"left_pad": "<", "right_pad": ">", "pad_width": c.pick(0, 1, -1)}
    widths = c.pick([1], [2], [1, 2])
    c.emit(*inputs, separator=" ", ngram_widths=widths, preserve_short_sequences=False, **pads)


@cases("UnicodeDecode UnicodeDecodeWithOffsets", 7)
def unicode_decode(c: Case) -> None:
    c.emit(c.small(c.shape(0, 2), "string"), input_encoding="UTF-8")


@cases("UnicodeEncode", 12)
def unicode_encode(c: Case) -> None:
    count = c.size()
    splits = c.long([0, c.between(0, count), count])
    c.emit(c.data([count], "int32", cycle(97)), splits, output_encoding="UTF-8")
