"""A code as other tools write it."""

from blindrx.coding.convolutional.code import ConvolutionalCode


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


def gnu_radio_obstacle(code: ConvolutionalCode) -> str | None:
    """Why `fec.cc_decoder` cannot decode this code, if it cannot. Its one kernel relies on symmetric branches."""
    if (code.constraint_length, len(code.generators)) != (7, 2):
        return "its decoder takes only K=7 with two outputs"
    if any(generator & 0o101 != 0o101 for generator in code.generators):
        return "its decoder needs the first and last tap in both generators"
    return "its decoder takes a mask of at most 31 bits" if len(code.puncturing or "") > 31 else None


def matlab(code: ConvolutionalCode, feedback: int | None = None) -> str:
    """With `feedback`, the recursive form in which that output is the data itself.

    `poly2trellis` has no inversion, so the table of outputs is changed. That table is in octal, first output highest.

    >>> matlab(ConvolutionalCode.parse("133,171:1110"))
    'trellis = poly2trellis(7, [133 171]); puncpat = [1;1;1;0];'
    >>> matlab(ConvolutionalCode.parse("171,~133"))
    'trellis = poly2trellis(7, [171 133]); trellis.outputs = bitxor(trellis.outputs, 1);'
    """
    generators = " ".join(f"{g:o}" for g in code.generators)
    loop = "" if feedback is None else f", {code.generators[feedback]:o}"
    lines = [f"trellis = poly2trellis({code.constraint_length}, [{generators}]{loop});"]
    if flips := int("".join("01"[flip] for flip in code.inverted), 2):
        wide = f"arrayfun(@(x) str2double(dec2base(bitxor(oct2dec(x), {flips}), 8)), trellis.outputs)"
        lines.append(f"trellis.outputs = {wide if len(code.generators) > 3 else f'bitxor(trellis.outputs, {flips})'};")
    lines += [f"puncpat = [{';'.join(code.puncturing)}];"] if code.puncturing else []
    return " ".join(lines)


def recursive_outputs(code: ConvolutionalCode) -> list[int]:
    """The outputs that a recursive encoder of the same sequences could be sending as its data.

    Such an output's generator is the feedback, so it has the newest tap and another; and it is never punctured.
    """
    newest = 1 << (code.constraint_length - 1)
    return [j for j, g in enumerate(code.generators) if g > newest and code.trellis.keep[:, j].all()]
