"""The keys of a dependency parser's batch."""

from typing import TypedDict

from torch import Tensor

IGNORED = -100  # This is the target that torch's losses leave out.
NO_MATCH = -1  # This marks an unknown label that no prediction can match.


class _Extras(TypedDict, total=False):
    token_type_ids: Tensor  # [B, S], unless the model would misuse it, as GPT-2 does
    punct_mask: Tensor  # bool [B, W + 1], with punct_mask=True
    word_rows: Tensor  # [B, W + 1], with too_long="window": each word's row of input_ids
    upos: Tensor  # [B, W + 1], like rels, if it is in tags. So are the next three
    xpos: Tensor
    feats: Tensor
    lemma: Tensor
    # [B, W + 1], with unknown_rel: -100 at a known relation. An unknown one has the id of a known
    # relation of its universal type, or else -1.
    unknown_rels: Tensor
    unknown_upos: Tensor  # [B, W + 1], with unknown_tag: -1 at an unknown tag, and otherwise -100
    unknown_xpos: Tensor
    unknown_feats: Tensor
    unknown_lemma: Tensor
    repeated: Tensor  # bool [B], with several ranks or with mark_repeats=True


class DependencyBatch(_Extras):
    """B sentences of at most S subwords and W words. Column 0 of the word tensors is the root."""

    input_ids: Tensor  # [B, S]
    attention_mask: Tensor  # [B, S]
    word_ids: Tensor  # [B, S]: each subword's word, from 1; 0 for special tokens and padding
    word_starts: Tensor  # [B, W + 1]: each word's first subword; the root's is a special token
    arcs: Tensor  # [B, W + 1]: the head's column; -100 at the root, in padding and if unannotated
    rels: Tensor  # [B, W + 1]: the relation's id, with -100 in the same cases
    word_mask: Tensor  # bool [B, W + 1]: true at real words
    index: Tensor  # [B]: the position in the treebank, or -1 if the sentence has none
