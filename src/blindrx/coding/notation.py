"""A code as other tools write it."""

from blindrx.coding.code import ConvolutionalCode


def gnu_radio(code: ConvolutionalCode) -> str:
    """Decimal, with the newest bit lowest and a minus for inversion; gr-satellites and SatDump agree.

    >>> gnu_radio(ConvolutionalCode.parse("171,~133"))
    'k=7, rate=2, polys=[79, -109]'
    """
    length = code.constraint_length
    polys = [
        (-1) ** flip * int(f"{g:0{length}b}"[::-1], 2) for g, flip in zip(code.generators, code.inverted, strict=True)
    ]
    mask = f", puncpat='{code.puncturing}'" if code.puncturing else ""
    return f"k={length}, rate={len(polys)}, polys={polys}{mask}"


def matlab(code: ConvolutionalCode, feedback: int | None = None) -> str:
    """With `feedback`, the recursive form in which that output is the data itself. MATLAB has no inversion.

    >>> matlab(ConvolutionalCode.parse("133,171:1110"))
    'trellis = poly2trellis(7, [133 171]); puncpat = [1;1;1;0];'
    """
    generators = " ".join(f"{g:o}" for g in code.generators)
    loop = "" if feedback is None else f", {code.generators[feedback]:o}"
    mask = f" puncpat = [{';'.join(code.puncturing)}];" if code.puncturing else ""
    return f"trellis = poly2trellis({code.constraint_length}, [{generators}]{loop});{mask}"


def recursive_outputs(code: ConvolutionalCode) -> list[int]:
    """The outputs that a recursive encoder of the same sequences could be sending as its data.

    Such an output's generator is the feedback, so it has the newest tap and another; and it is never punctured.
    """
    newest = 1 << (code.constraint_length - 1)
    return [j for j, g in enumerate(code.generators) if g > newest and code.trellis.keep[:, j].all()]
