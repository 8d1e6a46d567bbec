"""The Hugging Face `Trainer`, for the datasets of this package. It needs `accelerate` too."""

from torchkg_data.compat.huggingface.trainer import Trainer

__all__ = ["Trainer"]
