"""Fourier transforms and audio features."""

from ..case import Case, Family

cases = Family()


def _rank(c: Case) -> int:
    return int(c.op[-2]) if c.op.endswith("D") else 1


@cases("FFT IFFT FFT2D IFFT2D FFT3D IFFT3D", 7)
def complex_transform(c: Case) -> None:
    c.emit(c.data(c.shape(_rank(c) - c.fault(0.6), _rank(c) + 1), "complex64"))


@cases("RFFT IRFFT", 30)
@cases("RFFT2D IRFFT2D RFFT3D IRFFT3D", 14)
def real_transform(c: Case) -> None:
    lengths = [c.pick(1, 2, 3, 4, 5, 8) for _ in range(_rank(c))]
    inner = [length + c.pick(0, 0, 1, 2) for length in lengths]
    inverse = c.op.startswith("I")
    if inverse:
        inner[-1] = inner[-1] // 2 + 1
    x = c.data(c.shape(0, 2) + inner, "complex64" if inverse else "float32")
    c.emit(x, c.known(lengths))


@cases("AudioSpectrogram", 20)
def spectrogram(c: Case) -> None:
    x = c.data([c.between(1, 20), c.size()])
    c.emit(x, window_size=c.usually(c.between(2, 9), 1), stride=c.between(1, 4))


@cases("Mfcc", 12)
def mfcc(c: Case) -> None:
    x = c.data([c.size(), c.size(), c.pick(65, 129)])
    c.emit(x, c.const(16000), dct_coefficient_count=c.between(1, 13))


@cases("EncodeWav", 6)
def encode_wav(c: Case) -> None:
    c.emit(c.data(c.full_shape(2, 2)), c.known(16000))


@cases("DecodeWav", 8)
def decode_wav(c: Case) -> None:
    contents = c.one("EncodeWav", c.data(c.full_shape(2, 2)), c.const(16000))
    c.emit(contents, desired_channels=c.pick(-1, 1, 2), desired_samples=c.pick(-1, 3, 8))
