"""The keys of a batch of pairs."""

from typing import TypedDict

from torch import Tensor

TOKEN_KEYS = ("input_ids", "token_type_ids", "attention_mask", "p_mask")
POSITION_KEYS = ("start_positions", "end_positions")
OFFSET_KEYS = ("offsets", "context_mask")


class _Extras(TypedDict, total=False):
    token_type_ids: Tensor  # unless the model would misuse it, as GPT-2 does
    labels: Tensor  # int64 or float32 [B, ...], if the items have them
    index: Tensor  # [B], with mark_truncated: the position of each row's item
    truncated: Tensor  # bool [B], with mark_truncated: whether the row lacks some of its tokens
    group_mask: Tensor  # bool [B, K], with group: true at real passages. Tokens are then [B, K, S]
    offsets: Tensor  # [B, S, 2], with stride or spans: each token's characters in its own segment
    context_mask: Tensor  # bool [B, S], with stride or spans: true at the context's tokens
    start_positions: Tensor  # [B], with spans: the answer's first token
    end_positions: Tensor  # [B], with spans: the answer's last token
    repeated: Tensor  # bool [B], with mark_repeats=True


class PairBatch(_Extras):
    """B items, each joined into a row of at most S tokens."""

    input_ids: Tensor  # int64 [B, S], as are the others
    attention_mask: Tensor
    p_mask: Tensor  # `seq_mask` in segments, `separator_mask` at special tokens, 1 in padding
