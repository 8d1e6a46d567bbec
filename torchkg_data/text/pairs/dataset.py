"""Tokenises pairs of texts once, and deals them into batches."""

import hashlib
import itertools
from collections.abc import Mapping
from multiprocessing.context import get_spawning_popen
from typing import Any

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Unpack

from torchkg_data._io.opening import PathLike
from torchkg_data._runtime.arguments import choice, flag, integer
from torchkg_data._runtime.options import options_of, unpacks_options
from torchkg_data.errors import Advice, DataError
from torchkg_data.loading.clock import EpochClock
from torchkg_data.loading.holding_out import split_rows
from torchkg_data.loading.options import BatchOptions
from torchkg_data.loading.passes import PassTracker
from torchkg_data.loading.plan import BatchKey
from torchkg_data.text.pairs import caching
from torchkg_data.text.pairs.batch import PairBatch
from torchkg_data.text.pairs.best_answers import best_texts, by_batch
from torchkg_data.text.pairs.collator import PairCollator
from torchkg_data.text.pairs.files import PairFile, PairFileOptions
from torchkg_data.text.pairs.padding import pack
from torchkg_data.text.pairs.tables import chunks_of
from torchkg_data.text.tokens import bucketing
from torchkg_data.text.tokens.bucketed_dataset import BucketedDataset
from torchkg_data.text.tokens.bucketing import Rows

_IF_CUT_BY_DEFAULT = Advice(
    "If the state is from release 847e152, which cut rows by default, pass {}", max_length=128
)
_PART = 1 << 22


class _LoadOptions(PairFileOptions, BatchOptions, total=False):
    bucket: bool
    progress: bool


class PairDataset(BucketedDataset[PairBatch]):
    """Rows of texts as `PairBatch`es. The batches are random, or in order with `shuffle=False`.

    A batch always has `index` and `truncated`. With the collator's `stride`, each window is a row
    of its own.

    Args:
        rows: A list of the collator's items, a data frame, an Arrow table, a dict of columns, or a
            Hugging Face dataset. It is tokenised once, and is not kept.
        collate: The collator whose tokenizer and settings make the batches.
        batch_size: The number of rows in a batch, on each rank. With `max_tokens`, a cap.
        max_tokens: A bound on the size of the padded `input_ids`. With it, whole batches are dealt
            to the ranks, and a state resumes only at the same `world_size`. It implies `bucket`.
        bucket: Put rows of similar length in the same batch. That saves padding, but a row meets
            much the same rows in every epoch, which harms a loss with in-batch negatives.
        progress: Show a progress bar if tokenising takes a while.

    Attributes:
        num_skipped: The number of rows that the collator's `bad_answers="skip"` has left out.

    Examples:
        >>> collate = PairCollator(separators=[[9], [9]], pad_id=0)
        >>> [batch] = PairDataset([([1, 2], [3]), ([1], [])], collate, 2, shuffle=False)
        >>> batch["index"].tolist(), batch["input_ids"].tolist()
        ([0, 1], [[1, 2, 9, 3, 9], [1, 9, 9, 0, 0]])
    """

    bucket: bool
    num_skipped: int
    _packing = bucketing.Packing(pads_counts=True, most_padding=0.03)

    @unpacks_options()
    def __init__(
        self,
        rows: Any,
        collate: PairCollator,
        batch_size: int | None = None,
        max_tokens: int | None = None,
        *,
        bucket: bool = False,
        progress: bool = True,
        **options: Unpack[BatchOptions],
    ) -> None:
        if not isinstance(collate, PairCollator):
            raise TypeError(f"collate must be a PairCollator, not {type(collate).__name__}")
        if type(collate).__call__ is not PairCollator.__call__:
            raise TypeError(
                f"the dataset tokenises only once, so it would bypass {type(collate).__name__}."
                "__call__. Give it a plain PairCollator, and change the batches with dataset.map"
            )
        super().__init__(batch_size, max_tokens, options)
        self._declare(bucket=flag("bucket", bucket) or max_tokens is not None)
        self._collate, self._spec = collate, collate.encoder.spec
        self._cache: str | None = None
        self._part: Rows | None = None  # After `split`, the dataset has only these encoded rows.
        if isinstance(rows, PairFile):
            try:
                self._encoded, self._cache = caching.encoded_file(rows, collate.encoder, progress)
            except DataError as error:
                place = "" if error.problem.startswith(rows.path) else f"{rows.path}: "
                raise DataError(place + error.problem, *error.advice) from None
        else:
            self._encoded = collate.encoder.encode_all(chunks_of(rows, progress))
        self.num_skipped = self._encoded.skipped
        sequences, groups = self._encoded.sequences, self._encoded.group_offsets
        self._set_shapes(sequences.token_offsets[:-1], groups, self._spec.multiple)
        if self.max_tokens is None:
            return
        counts, widths = bucketing.counts_and_widths(self._lengths, self._multiple)
        if len(over := np.flatnonzero(counts * widths > self.max_tokens)):
            row = over[0] if groups is not None else sequences.items[over[0]]
            size = counts[over[0]] * widths[over[0]]
            raise DataError(f"row {row} takes {size:,} tokens, over max_tokens={self.max_tokens}")

    @classmethod
    def load(
        cls,
        path: PathLike,
        collate: PairCollator,
        batch_size: int | None = None,
        max_tokens: int | None = None,
        **options: Unpack[_LoadOptions],
    ) -> "PairDataset":
        """Read CSV, TSV, JSON Lines, Parquet or SQuAD's JSON. The tokens are cached and mapped.

        A later run with the same content, tokenizer and collator starts at once.

        Args:
            path: The file, local or by fsspec URL. Text may be compressed.
            collate: The collator. Every cell of CSV and TSV is text, so name its `keys`.
            batch_size: As in the constructor.
            max_tokens: As in the constructor.
            options: How to read the file, and the other arguments of the constructor.
        """
        reading = options_of(PairFileOptions, options)
        rest: Any = {name: value for name, value in options.items() if name not in reading}
        return cls(PairFile(path, reading), collate, batch_size, max_tokens, **rest)

    def split(
        self, valid: float = 0.1, by: str | int | None = None, seed: int = 0
    ) -> "tuple[PairDataset, PairDataset]":
        """Return two datasets that divide the rows between them, and have this one's options.

        A batch's `index` is still the position among all rows. The windows of a row stay together.

        Args:
            valid: The share of the rows that the second dataset gets, or their number.
            by: A column of text or integers, such as a query's id. Rows that have the same value
                stay together, so the sizes are the nearest that whole groups give.
            seed: Fixes the choice.
        """
        items, owners = np.unique(self._items(), return_inverse=True)
        hashes = self._encoded.hashes
        groups = None if by is None else hashes[choice("by", str(by), hashes)][items]
        is_held = np.zeros(len(items), bool)
        is_held[split_rows(len(items), valid, seed, groups)[1]] = True
        return self._over(~is_held[owners]), self._over(is_held[owners])

    def best_answers(
        self, start_logits: Any, end_logits: Any, *, longest: int = 30, allow_empty: bool = False
    ) -> list[str]:
        """Return the text of each row's best answer, over all its windows, in the rows' order.

        Args:
            start_logits: The logits of an unshuffled pass in one process: a list with those of each
                batch, or one padded array. The predictions of this package's `Trainer` serve too.
            end_logits: The logits of the answers' ends, in the same form.
            longest: The most tokens of an answer.
            allow_empty: Give "" if every window scores its first special token above the best
                span, as a reader for SQuAD 2 does. A row that was skipped always gets "".
        """
        if not self._spec.has_offsets:
            raise ValueError("best_answers needs a collator with stride or spans")
        alone = self._variant(rank=0, world_size=1, shuffle=False, drop_last=False)
        plan = alone._plan()
        batches = [alone._rows(BatchKey(plan, 0, step)) for step in range(plan.steps)]
        starts, ends = (
            by_batch("start_logits", start_logits, batches),
            by_batch("end_logits", end_logits, batches),
        )
        windows = zip(map(self._encoded_rows, batches), starts, ends, strict=True)
        options = integer("longest", longest, 1), flag("allow_empty", allow_empty)
        texts = best_texts(self._spec, self._encoded, windows, *options)
        rows = (
            range(len(self._encoded.contexts)) if self._part is None else np.unique(self._items())
        )
        return [texts.get(row, "") for row in rows]

    def _encoded_rows(self, rows: Rows) -> Rows:
        return rows if self._part is None else self._part.take(rows)

    def _items(self) -> Rows:
        """Return the position in the input of each of the dataset's rows."""
        rows = self._encoded_rows(np.arange(self._size))
        return rows if self._spec.group is not None else self._encoded.sequences.items.take(rows)

    def _over(self, marks: NDArray[np.bool_]) -> "PairDataset":
        part, rows = self._variant(), np.flatnonzero(marks)
        part._part, part._lengths, part._size = (
            self._encoded_rows(rows),
            self._lengths[rows],
            len(rows),
        )
        part._passes, part._digest = PassTracker(EpochClock()), ""
        return part

    def _collated(self, rows: Rows) -> Any:
        return pack(self._spec, self._encoded, self._encoded_rows(rows))

    def __getstate__(self) -> dict[str, Any]:
        """A spawned worker maps the cache itself."""
        state = super().__getstate__()
        return state | {"_encoded": None} if self._cache and get_spawning_popen() else state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _encoded=state["_encoded"] or caching.mapped(state["_cache"]))

    def _identity(self) -> dict[str, Any]:
        identity = super()._identity()
        if self.bucket:
            del identity["bucket"]  # The states of release 847e152 are bucketed, and do not say so.
        return identity

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Continue from `state` in the next pass. Other data or settings raise a ValueError."""
        saved = state.get("identity") if isinstance(state, Mapping) else None
        if not isinstance(saved, Mapping) or saved.get("dataset") != self._kind():
            return super().load_state_dict(state)
        is_other_data = saved.get("data") != self.fingerprint()
        advice = [_IF_CUT_BY_DEFAULT] * (is_other_data and not self._spec.has_length)
        if (bucket := saved.get("bucket", True)) != self.bucket:
            problem = f"the state is from batches that were {'' if bucket else 'not '}bucketed"
            raise DataError(problem, Advice("To resume it, pass {}", bucket=bucket), *advice)
        try:
            return super().load_state_dict(state)
        except ValueError as error:
            raise DataError(error, *advice) from None

    def fingerprint(self) -> str:
        if not self._digest:
            digest = hashlib.sha256(str(self._multiple).encode())
            tokens, token_offsets, _, items = self._encoded.sequences
            columns = {k: own.values for k, own in self._encoded.columns.items()}
            columns = {
                k: own
                for k, own in columns.items()
                if isinstance(own, np.ndarray) and own.dtype != object
            }
            for name in columns.keys() & self._spec.keep:
                if columns[name].dtype == np.float64:  # Stored states have digests of float32.
                    with np.errstate(over="ignore"):
                        columns[name] = columns[name].astype(np.float32)
            # The narrow lines of a cache give the digest of the same rows in the memory.
            kind = np.result_type(np.int32, *(line.dtype for line in tokens))
            parts = (own[at : at + _PART] for own in tokens for at in range(0, len(own), _PART))
            lines = (part.astype(kind, copy=False) for part in parts)
            picked = [] if self._part is None else [self._part]
            for array in itertools.chain(columns.values(), lines, [token_offsets, items], picked):
                digest.update(array.ravel().data)
            self._digest = digest.hexdigest()[:16]
        return f"{self._size} rows, sha256 {self._digest}"
