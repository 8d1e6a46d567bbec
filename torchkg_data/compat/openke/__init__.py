"""OpenKE's classes. docs/openke.md lists where they differ from the originals."""

from torchkg_data.compat.openke.held_out_loader import TestDataLoader
from torchkg_data.compat.openke.tester import Tester
from torchkg_data.compat.openke.train_loader import TrainDataLoader, TrainDataSampler

__all__ = ["TestDataLoader", "Tester", "TrainDataLoader", "TrainDataSampler"]
