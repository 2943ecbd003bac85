"""Everything that needs PyTorch: models, data sets, the trainer, and the papers' experiments."""

from importlib.util import find_spec

if missing := [name for name in ("torch", "lightning", "h5py", "onnx") if not find_spec(name)]:
    raise ModuleNotFoundError(
        f"this needs {', '.join(missing)}: install blindrx with its 'train' extra, as in pip install '.[train]'",
        name=__name__,
    )

from blindrx.learning.models import MODELS, build_model

__all__ = ["MODELS", "build_model"]
