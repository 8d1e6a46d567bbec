"""Offers the interface of OpenKE's Tester on top of `RankAccumulator`."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from torchkg_data.compat.openke.held_out_loader import TestDataLoader, link_batch, link_queries
from torchkg_data.kg.evaluation.protocols import rank_queries
from torchkg_data.kg.evaluation.ranking import RankAccumulator


class Tester:
    """Replaces OpenKE's Tester, and has the same arguments and methods.

    Args:
        model: An OpenKE model, whose `predict` gives lower scores to better triples.
        data_loader: The `TestDataLoader` of this package.
        use_gpu: Move the model and the batches to the GPU.
    """

    __test__ = False  # Without this, pytest would collect the class as a test.

    def __init__(
        self, model: Any = None, data_loader: TestDataLoader | None = None, use_gpu: bool = True
    ) -> None:
        self.model, self.data_loader = model, data_loader
        self.set_use_gpu(use_gpu)

    def set_model(self, model: Any) -> None:
        self.model = model

    def set_data_loader(self, data_loader: TestDataLoader) -> None:
        self.data_loader = data_loader

    def set_use_gpu(self, use_gpu: bool) -> None:
        self.use_gpu = use_gpu
        if use_gpu and self.model is not None:
            self.model.cuda()

    def to_var(self, x: NDArray[Any], use_gpu: bool) -> torch.Tensor:
        return torch.from_numpy(x).to("cuda" if use_gpu else "cpu")

    def test_one_step(self, data: dict[str, Any]) -> Any:
        ids = {k: self.to_var(data[k], self.use_gpu) for k in ("batch_h", "batch_t", "batch_r")}
        with torch.no_grad():
            return self.model.predict({**ids, "mode": data["mode"]})

    def _loader(self, mode: str) -> TestDataLoader:
        if not isinstance(self.data_loader, TestDataLoader):
            raise TypeError("this Tester needs the TestDataLoader of torchkg_data.compat.openke")
        self.data_loader.set_sampling_mode(mode)
        return self.data_loader

    def _scores(self, data: dict[str, Any]) -> torch.Tensor:
        return torch.as_tensor(self.test_one_step(data)).ravel()

    def run_link_prediction(self, type_constrain: bool | int = False) -> tuple[float, ...]:
        """Print and return the filtered MRR, mean rank, Hits@10, Hits@3 and Hits@1.

        Among equal scores, the true answer gets the mean of the best rank and the worst.
        """
        dataset = link_queries(self._loader("link"), type_constrain)
        kg = dataset.kg

        def score(entities: torch.Tensor, relations: torch.Tensor, side: str) -> torch.Tensor:
            queries = zip(entities.tolist(), relations.tolist(), strict=True)
            batches = (link_batch(*query, side, kg.num_entities) for query in queries)
            return -torch.stack(list(map(self._scores, batches)))

        ranks = RankAccumulator(kg)
        rank_queries(score, dataset, ranks, device=None, progress=True)
        figures = ranks.compute(all_ranks=False)
        names = ("mrr", "mean_rank", "hits@10", "hits@3", "hits@1")
        # OpenKE's scripts ignore the returned value, so they show no result unless it is printed.
        print("  ".join(f"{name} {figures[name]:.6f}" for name in names))
        return tuple(figures[name] for name in names)

    def get_best_threshlod(self, score: NDArray[Any], ans: NDArray[Any]) -> tuple[float, float]:
        """Return the best threshold and its accuracy. A score up to the threshold means true."""
        values, places = np.unique(score, return_inverse=True)
        gains = np.bincount(places.ravel(), np.where(ans == 1, 1, -1)).cumsum()
        best = int(gains.argmax())
        return float(values[best]), float((gains[best] + (ans != 1).sum()) / len(ans))

    def run_triple_classification(self, threshlod: float | None = None) -> tuple[float, float]:
        """Return the accuracy and the threshold, which by default is tuned on the test triples."""
        [batches] = self._loader("classification")
        true, false = (self._scores(data).cpu().double().numpy() for data in batches)
        score, ans = np.append(true, false), np.repeat([1, 0], len(true))
        if np.isnan(score).any():
            raise ValueError("a score is NaN")
        if threshlod is None:
            threshlod = self.get_best_threshlod(score, ans)[0]
        return float(np.mean((score <= threshlod) == ans)), threshlod
