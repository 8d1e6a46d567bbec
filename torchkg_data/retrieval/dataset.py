"""Batches of queries and documents, made from a graph whose one relation is relevance."""

import errno
from multiprocessing.context import get_spawning_popen
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, from_numpy
from typing_extensions import Unpack

from torchkg_data._io.opening import PathLike, files_in, location
from torchkg_data._runtime.arguments import integer
from torchkg_data._runtime.options import unpacks_options
from torchkg_data._sampler import draw_listed
from torchkg_data.errors import Advice, DataError
from torchkg_data.kg.graph import KnowledgeGraph
from torchkg_data.kg.sampling.base import SamplingDataset
from torchkg_data.kg.sampling.given_candidates import checked_count, digest_of
from torchkg_data.kg.triples import HEAD, TAIL
from torchkg_data.loading.options import ThreadedOptions
from torchkg_data.loading.plan import BatchKey
from torchkg_data.loading.prefetching import Prefetcher
from torchkg_data.retrieval.inputs import Collection, Ids, Pairs, read_collection, read_pairs
from torchkg_data.text.tokens.texts import Texts
from torchkg_data.text.tokens.tokenizer import Tokenizer

_SETTINGS = ("batch_size", "seed", "shuffle", "drop_last")  # The sampler's others are fixed.


class _Extras(TypedDict, total=False):
    repeated: Tensor  # bool [B], with mark_repeats=True


class RetrievalBatch(_Extras):
    """B relevant pairs, and the D distinct documents that their queries are scored against."""

    query: dict[str, Tensor]  # input_ids and attention_mask [B, S]
    document: dict[str, Tensor]  # input_ids and attention_mask [D, T]
    query_ids: Tensor  # int64 [B]: rows of the dataset's `queries`
    document_ids: Tensor  # int64 [D]: rows of its `corpus`. The pairs' own documents come first
    labels: Tensor  # int64 [B]: the place of each pair's own document
    is_true: Tensor  # bool [B, D]: whether the document is relevant to the query, its own included


class RetrievalDataset(SamplingDataset):
    """Gives each relevant pair of a query and a document once an epoch: see `RetrievalBatch`.

    Args:
        queries: A dict from id to text, a table with ids and a column "text", or a table's path.
        corpus: The documents, in any of those forms. A "title" goes before the text.
        qrels: A dict from a query's id to {document's id: grade}, a table of those three, or the
            path of one. Only a grade above 0 is relevant. An unknown id is a `DataError`.
        tokenizer: A Hugging Face tokenizer.
        batch_size: The number of pairs in a batch, on each rank.
        hard_negatives: The path of a TREC run, or a dict from a query's id to documents' ids. The
            relevant documents are taken out.
        neg_hard: The number of documents that each pair draws from that list, anew each epoch.
        max_length: The most tokens of a text. Longer texts are cut. By default, a text that is
            too long for the model is a `DataError`.
        progress: Show a progress bar if tokenising takes a while.

    Attributes:
        queries: An Arrow table of each query's `id` and `text`.
        corpus: An Arrow table of each document's `id` and `text`.
        qrels: An Arrow table of each judgement's `query_id`, `doc_id` and `relevance`.
    """

    queries: Any
    corpus: Any
    qrels: Any
    neg_hard: int
    _sides = (TAIL,)

    @unpacks_options()
    def __init__(
        self,
        queries: Any,
        corpus: Any,
        qrels: Any,
        tokenizer: Any,
        batch_size: int,
        hard_negatives: Any = None,
        neg_hard: int = 0,
        *,
        max_length: int | None = None,
        progress: bool = True,
        **options: Unpack[ThreadedOptions],
    ) -> None:
        import pyarrow as pa

        neg_hard = checked_count(neg_hard, hard_negatives)
        both = read_collection("queries", queries), read_collection("the corpus", corpus)
        judged = read_pairs("qrels", qrels, *both, is_run=False)
        asked, found = (ids[judged.values > 0] for ids in judged[:2])
        if not len(asked):
            raise DataError("no document is relevant to any query: every grade is 0 or less")
        # Only tails are ever replaced, so a query and a document may have the same number.
        count = max(len(own.ids) for own in both)
        kg = KnowledgeGraph(np.stack([asked, 0 * asked, found], 1), num_entities=count)
        batch_size = integer("batch_size", batch_size, 1)
        sampling: Any = {"neg_ent": 0, "layout": "grouped", "progress": progress, **options}
        super().__init__(kg, batch_size, "train", batch_size, True, **sampling)
        self._settings = {name: self._settings[name] for name in _SETTINGS}
        self._lists = np.empty((0, 0), np.int32)
        if neg_hard:
            run = read_pairs("hard_negatives", hard_negatives, *both, is_run=True)
            self._lists, self._list_of = _lists(run, asked, found, len(both[0].ids))
        listed = digest_of({TAIL: self._lists}) if neg_hard else None
        self._declare_unless_off(neg_hard=neg_hard, hard_negatives=listed)
        used = asked, np.append(found, self._lists[self._lists >= 0])
        self._texts = [
            _tokenised(own, ids, tokenizer, max_length, progress)
            for own, ids in zip(both, used, strict=True)
        ]
        self._digests = [texts.fingerprint() for texts in self._texts]
        self.queries, self.corpus = (
            pa.table({"id": own.labels, "text": own.texts}) for own in both
        )
        ids = [own.labels.take(at) for own, at in zip(both, judged, strict=False)]
        grades = judged.values if (judged.values % 1).any() else judged.values.astype(np.int64)
        self.qrels = pa.table([*ids, grades], ["query_id", "doc_id", "relevance"])

    @classmethod
    def load(
        cls, folder: PathLike, tokenizer: Any, batch_size: int, split: str = "train", **options: Any
    ) -> "RetrievalDataset":
        """Read a folder in BEIR's layout: corpus.jsonl, queries.jsonl and qrels/train.tsv.

        Args:
            folder: The folder, local or by fsspec URL. Its files may be gzipped.
            tokenizer: A Hugging Face tokenizer.
            batch_size: The number of pairs in a batch, on each rank.
            split: The name of the file in qrels, such as "train", "dev" or "test".
            options: The other arguments of the constructor.
        """
        path = location(folder)
        qrels = _entry(_entry(path, "qrels/"), f"{split}.tsv")
        files = (_entry(path, f"{name}.jsonl") for name in ("queries", "corpus"))
        return cls(next(files), next(files), qrels, tokenizer, batch_size, **options)

    def fingerprint(self) -> str:
        return "; ".join([super().fingerprint(), *self._digests])

    def _given_candidates(self, key: BatchKey) -> Ids:
        """A document that several rows need is encoded only once."""
        pairs = self.kg.train.take(rows := self._rows(key), 0)
        documents = pairs[:, TAIL].astype(np.int64)
        if self.neg_hard:
            owners = self._list_of.take(pairs[:, HEAD])
            drawn = draw_listed(self.seed, key.epoch, self._lists, owners, rows, self.neg_hard)
            documents = np.append(documents, drawn[drawn >= 0])
        return np.fromiter(dict.fromkeys(documents.tolist()), np.int64)[None]

    def _make(self, key: BatchKey, prefetcher: Prefetcher) -> dict[str, Any]:
        batch = prefetcher.finish(self._prepare, key, None).arrays()
        asked, documents = batch["positives"][:, HEAD].copy(), batch["negatives"][0]
        order = documents.argsort()
        labels = order.take(documents.searchsorted(batch["positives"][:, TAIL], sorter=order))
        return {
            "query": self._texts[0][asked],
            "document": self._texts[1][documents],
            "query_ids": from_numpy(asked),
            "document_ids": from_numpy(documents),
            "labels": from_numpy(labels.astype(np.int64, copy=False)),
            "is_true": from_numpy(batch["is_true"]),
        }

    def __getstate__(self) -> dict[str, Any]:
        """A spawned worker needs only the tokens."""
        tables = ("queries", "corpus", "qrels") if get_spawning_popen() else ()
        return super().__getstate__() | dict.fromkeys(tables)


def _entry(folder: str, name: str) -> str:
    listing = files_in(folder) or {}
    if not (path := listing.get(name) or listing.get(f"{name}.gz")):
        raise FileNotFoundError(errno.ENOENT, f"There is no {name}, among {[*listing][:9]}", folder)
    return path


def _lists(run: Pairs, asked: Ids, found: Ids, queries: int) -> tuple[NDArray[np.int32], Ids]:
    """Return a padded list for each query that has a pair, and the number of each query's list."""
    pairs = np.setdiff1d(run.queries << 32 | run.documents, asked << 32 | found)
    if not len(pairs := pairs[np.isin(pairs >> 32, asked)]):
        raise DataError("hard_negatives has no irrelevant document for any query of the judgements")
    distinct = np.unique(asked)
    owners, list_of = distinct.searchsorted(pairs >> 32), np.zeros(queries, np.int64)
    places = np.arange(len(pairs)) - owners.searchsorted(owners)
    lists = np.full((len(distinct), int(places.max()) + 1), -1, np.int32)
    lists[owners, places], list_of[distinct] = pairs & 0xFFFFFFFF, np.arange(len(distinct))
    return lists, list_of


def _tokenised(
    given: Collection, used: NDArray[Any], tokenizer: Any, max_length: int | None, progress: bool
) -> Texts:
    """Most of a large corpus is in no batch, so only the texts that are used get tokens."""
    import pyarrow.compute as pc

    limit = Tokenizer(tokenizer).max_length if max_length is None else max_length
    strings = pc.if_else(np.bincount(used, minlength=len(given.ids)) > 0, given.texts, "")
    texts = Texts(strings, tokenizer, limit, progress=progress)
    if texts.num_truncated and max_length is None:
        problem = f"{texts.num_truncated:,} texts of {given.name} are over the model's limit"
        raise DataError(problem, Advice("To cut them, pass {}", max_length=limit))
    return texts
