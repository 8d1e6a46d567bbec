"""OpenKE's classes. docs/openke.md lists where they differ from the originals."""

from torchkg_data.compat.openke.train_loader import TrainDataLoader, TrainDataSampler

__all__ = ["TrainDataLoader", "TrainDataSampler"]
