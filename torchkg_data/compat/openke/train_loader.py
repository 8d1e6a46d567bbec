"""Offers the interface of OpenKE's TrainDataLoader on top of the native sampler."""

import itertools
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from torchkg_data._io.opening import PathLike
from torchkg_data._runtime.arguments import choice, flag, integer, seed_value
from torchkg_data._runtime.ranks import process_group_place
from torchkg_data._runtime.threads import thread_count
from torchkg_data.kg.graph import KnowledgeGraph, graph_of
from torchkg_data.kg.ingest import pipeline
from torchkg_data.kg.ingest.options import DEFAULTS
from torchkg_data.kg.ingest.readers.openke import (
    ENTITY_FILE,
    RELATION_FILE,
    TRIPLE_FILES,
    contents_of,
)
from torchkg_data.kg.ingest.source import Source
from torchkg_data.kg.ingest.workspace.memory import MemoryWorkspace
from torchkg_data.kg.sampling.negative_sampler import (
    MAX_NEGATIVES,
    NegativeSampler,
    SamplerSettings,
)
from torchkg_data.kg.triples import HEAD, TAIL
from torchkg_data.loading.prefetching import Prefetcher

if TYPE_CHECKING:
    from torchkg_data._sampler import Sampling

_FILES = {"tri_file": TRIPLE_FILES["train"], "ent_file": ENTITY_FILE, "rel_file": RELATION_FILE}
_SIDES = {"normal": (), "head_batch": (HEAD,), "tail_batch": (TAIL,)}
# Scripts also assign to these attributes without the setters, so __setattr__ watches them.
_SETTINGS = {"batch_size", "work_threads", "bern", "filter", "negative_ent", "negative_rel", "seed"}


class TrainDataSampler:
    """An iterator with a length, which yields the results of `nbatches` calls of `datasampler`."""

    def __init__(self, nbatches: int, datasampler: Callable[[], Any]) -> None:
        self.nbatches, self.datasampler, self.batch = nbatches, datasampler, 0

    def __iter__(self) -> "TrainDataSampler":
        return self

    def __next__(self) -> Any:
        if self.batch >= self.nbatches:
            raise StopIteration
        self.batch += 1
        return self.datasampler()

    def __len__(self) -> int:
        return self.nbatches


class TrainDataLoader:
    """Replaces OpenKE's training loader, and has the same arguments, methods and attributes.

    A batch is a dict of new NumPy arrays in the flat layout. Its positives are drawn uniformly with
    replacement. Batch number n depends only on the graph, the settings, `seed` and n.

    Args:
        in_path: The folder that holds whichever of the next three files are not given. A
            `KnowledgeGraph` may stand here instead of all three.
        tri_file: The training triples, in the format of train2id.txt.
        ent_file: The entities, in the format of entity2id.txt.
        rel_file: The relations, in the format of relation2id.txt.
        batch_size: The exact number of positives in a batch. By default, `triples // nbatches`.
        nbatches: The number of batches in an epoch. By default, `triples // batch_size`.
        threads: The most native threads to use. The batches do not depend on this number.
        sampling_mode: "normal", or "cross" for tail batches and head batches in turns.
        bern_flag: Choose the side to corrupt with the Bernoulli odds of the relation.
        filter_flag: Never draw a training triple as a negative.
        neg_ent: The number of negatives with a replaced entity, for each positive.
        neg_rel: The number of negatives with a replaced relation. Cross sampling allows none.
        seed: Fixes the batches. The default is this process's rank, or 0 without a process group.
    """

    tri_file: PathLike | None
    ent_file: PathLike | None
    rel_file: PathLike | None
    batch_size: int
    nbatches: int

    def __init__(
        self,
        in_path: PathLike | KnowledgeGraph | None = "./",
        tri_file: PathLike | None = None,
        ent_file: PathLike | None = None,
        rel_file: PathLike | None = None,
        batch_size: int | None = None,
        nbatches: int | None = None,
        threads: int = 8,
        sampling_mode: str = "normal",
        bern_flag: bool | int = False,
        filter_flag: bool | int = True,
        neg_ent: int = 1,
        neg_rel: int = 0,
        *,
        seed: int | None = None,
    ) -> None:
        if batch_size is None and nbatches is None:
            raise ValueError("give batch_size or nbatches")
        self._asked = {
            name: integer(name, value, 1)
            for name, value in (("batch_size", batch_size), ("nbatches", nbatches))
            if value is not None
        }
        self.in_path = in_path
        self.tri_file, self.ent_file, self.rel_file = tri_file, ent_file, rel_file
        self._implied_files: dict[str, str] = {}
        self.sampling_mode = choice("sampling_mode", sampling_mode, ("normal", "cross"))
        self.set_work_threads(threads)
        self.set_bern_flag(bern_flag)
        self.set_filter_flag(filter_flag)
        self.set_ent_neg_rate(neg_ent)
        self.set_rel_neg_rate(neg_rel)
        self.seed = (process_group_place() or (0, 1))[0] if seed is None else seed_value(seed)
        self.cross_sampling_flag, self._last_mode = 0, ""
        self._calls = itertools.count()
        self.read()

    def read(self) -> None:
        """Read the three files. If that fails, the loader keeps the graph that it had."""
        implied: dict[str, str] = {}
        graph = self._read_graph(implied)
        sizes = _sizes(self._asked, len(graph.train))
        modes = ["normal"] if self.sampling_mode == "normal" else ["tail_batch", "head_batch"]
        samplers = {mode: self._make_sampler(graph, mode) for mode in modes}

        self.__dict__.update(implied, **sizes)
        self._graph, self._implied_files, self._samplers = graph, implied, samplers
        self._prefetcher = Prefetcher()
        self.entTotal, self.relTotal = graph.num_entities, graph.num_relations
        self.tripleTotal = len(graph.train)

    def _read_graph(self, implied: dict[str, str]) -> KnowledgeGraph:
        """Return the graph, and add to `implied` the path of each file that was not given."""
        if isinstance(self.in_path, KnowledgeGraph):
            if any(
                getattr(self, name) not in (None, self._implied_files.get(name)) for name in _FILES
            ):
                raise ValueError("give a graph or the paths of its files, not both")
            self.tri_file = self.ent_file = self.rel_file = None
            return self.in_path
        for attribute, name in _FILES.items():
            if getattr(self, attribute) in (None, self._implied_files.get(attribute)):
                if self.in_path is None:
                    raise ValueError(f"give {attribute}, or an in_path that holds {name}")
                implied[attribute] = os.path.join(self.in_path, name)
        triples, entities, relations = (
            Source(os.fsdecode(implied.get(attribute) or getattr(self, attribute)), DEFAULTS, True)
            for attribute in _FILES
        )
        contents = contents_of({"train": triples}, entities, relations)
        return graph_of(pipeline.run(contents, MemoryWorkspace(progress=True)))

    def _make_sampler(self, graph: KnowledgeGraph, mode: str) -> tuple[NegativeSampler, int]:
        settings = SamplerSettings(
            neg_ent=integer("neg_ent", self.negative_ent, 0, MAX_NEGATIVES),
            neg_rel=integer("neg_rel", self.negative_rel, 0, MAX_NEGATIVES),
            bernoulli=flag("bern_flag", self.bern),
            filtered=flag("filter_flag", self.filter),
            seed=seed_value(self.seed),
            order="with replacement",
            sides=_SIDES[mode],
        )
        if settings.neg_rel and settings.sides:
            raise ValueError(
                f"neg_rel is {settings.neg_rel}, but a {mode} has no place for relation negatives: "
                "use sampling_mode='normal', or neg_rel=0"
            )
        threads = thread_count(integer("threads", self.work_threads, 1))
        return NegativeSampler(graph, settings, progress=True), threads

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("batch_size", "nbatches"):
            value = integer(name, value, 1)
            self._asked = {"batch_size": self.batch_size, "nbatches": self.nbatches, name: value}
        self.__dict__[name] = value
        if name in _SETTINGS:
            self._samplers = {}

    def _sample(self, mode: str) -> dict[str, Any]:
        # Scripts use one mode or alternate two, so the last call's mode is the next call's too.
        next_mode, self.__dict__["_last_mode"] = self._last_mode or mode, mode
        samplers = self._samplers
        if mode not in samplers:
            samplers[mode] = self._make_sampler(self._graph, mode)
        number, (sampler, threads) = next(self._calls), samplers[mode]
        key, following = (sampler, number, self.batch_size, mode, threads), None
        if threads > 1 and next_mode in samplers:
            following = (samplers[next_mode][0], number + 1, self.batch_size, next_mode, threads)
        return self._prefetcher.finish(_prepare, key, following).arrays()

    def sampling(self) -> dict[str, Any]:
        return self._sample("normal")

    def sampling_head(self) -> dict[str, Any]:
        return self._sample("head_batch")

    def sampling_tail(self) -> dict[str, Any]:
        return self._sample("tail_batch")

    def cross_sampling(self) -> dict[str, Any]:
        """Return a tail batch and a head batch in turns, starting with the tail."""
        tail = self.__dict__["cross_sampling_flag"] = 1 - self.cross_sampling_flag
        return self.sampling_tail() if tail else self.sampling_head()

    @property
    def batch_seq_size(self) -> int:
        return self.batch_size * (1 + self.negative_ent + self.negative_rel)

    def set_work_threads(self, work_threads: int) -> None:
        self.work_threads = integer("threads", work_threads, 1)

    def set_in_path(self, in_path: PathLike | KnowledgeGraph | None) -> None:
        """Name the folder that the next `read` takes its three files from."""
        self.in_path = in_path
        if in_path is not None:
            self._implied_files = {attribute: getattr(self, attribute) for attribute in _FILES}

    def set_nbatches(self, nbatches: int) -> None:
        self.nbatches = nbatches

    def set_batch_size(self, batch_size: int) -> None:
        """Set the batch size, and set `nbatches` to `triples // batch_size`."""
        asked = {"batch_size": integer("batch_size", batch_size, 1)}
        self.__dict__.update(_sizes(asked, self.tripleTotal), _asked=asked)

    def set_ent_neg_rate(self, rate: int) -> None:
        self.negative_ent = integer("neg_ent", rate, 0, MAX_NEGATIVES)

    def set_rel_neg_rate(self, rate: int) -> None:
        self.negative_rel = integer("neg_rel", rate, 0, MAX_NEGATIVES)

    def set_bern_flag(self, bern: bool | int) -> None:
        self.bern = flag("bern_flag", bern)

    def set_filter_flag(self, filter: bool | int) -> None:
        self.filter = flag("filter_flag", filter)

    def get_batch_size(self) -> int:
        return self.batch_size

    def get_ent_tot(self) -> int:
        return self.entTotal

    def get_rel_tot(self) -> int:
        return self.relTotal

    def get_triple_tot(self) -> int:
        return self.tripleTotal

    def __iter__(self) -> TrainDataSampler:
        normal = choice("sampling_mode", self.sampling_mode, ("normal", "cross")) == "normal"
        return TrainDataSampler(self.nbatches, self.sampling if normal else self.cross_sampling)

    def __len__(self) -> int:
        return self.nbatches

    def __getstate__(self) -> dict[str, Any]:
        # itertools.count is atomic between threads, but only next() reads it, so it is replaced.
        calls = next(self._calls)
        self._calls = itertools.count(calls)
        return {**self.__dict__, "_calls": calls, "_samplers": {}, "_prefetcher": Prefetcher()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _calls=itertools.count(state["_calls"]))

    def __repr__(self) -> str:
        return (
            f"TrainDataLoader({self.tripleTotal:,} triples, batch_size={self.batch_size}, "
            f"nbatches={self.nbatches}, sampling_mode={self.sampling_mode!r})"
        )


def _prepare(key: tuple[NegativeSampler, int, int, str, int]) -> "Sampling":
    sampler, number, rows, mode, threads = key
    return sampler.prepare(number, 0, rows, mode, threads)


def _sizes(asked: dict[str, int], triples: int) -> dict[str, int]:
    """Return `batch_size` and `nbatches`. If one is missing, it is `triples` // the other."""
    sizes = dict(asked)
    for missing, given in (("batch_size", "nbatches"), ("nbatches", "batch_size")):
        if missing not in sizes:
            sizes[missing] = triples // sizes[given]
            if not sizes[missing]:
                cause = f"{given} is {sizes[given]}, but there are only {triples} triples"
                raise ValueError(f"{cause}, so {missing} would be 0")
    return sizes
