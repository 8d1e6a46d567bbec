"""Turns a JSON feature config into a schema."""

import contextlib
import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from decimal import Decimal
from difflib import get_close_matches
from typing import Any

from torchkg_data._io.compression import without_codec_suffix
from torchkg_data._io.opening import PathLike, is_url, location
from torchkg_data._io.text import numbered_lines, text_blocks
from torchkg_data._runtime.arguments import choice
from torchkg_data.errors import DataError
from torchkg_data.tfrecord.config_writing import GROUPS, MAX_CONFIG_BYTES, SCALAR
from torchkg_data.tfrecord.feature_types import DTYPES, Feature, FixedLenFeature, VarLenFeature
from torchkg_data.tfrecord.schema import Schema
from torchkg_data.vocabulary import Vocabulary

_SETTINGS = (
    "is_use",
    "feature_length",
    "data_type",
    "shape",
    "default_value",
    "preprocess",
    "cut",
    "vocabulary",
    "hash_buckets",
)
# Other libraries have these names for the settings.
_OTHER_NAMES = {
    "default_value": ("default",),
    "preprocess": ("preprocessing",),
    "vocabulary": ("vocab", "vocab_file", "vocabulary_file", "vocabulary_list"),
    "hash_buckets": ("hash_bucket_size", "num_hash_buckets"),
}
_TRUTHS = {"true": 1, "yes": 1, "false": 0, "no": 0}

SchemaLike = Mapping[str, Any] | PathLike


def as_schema(given: SchemaLike) -> Schema:
    """Read features by name, a config, or the path of a config."""
    if isinstance(given, Schema):
        return given
    if isinstance(given, (str, os.PathLike)) or (
        isinstance(given, Mapping) and any(isinstance(own, Mapping) for own in given.values())
    ):
        return get_feature_description(given)
    return Schema(given)


def get_feature_description(config: Mapping[str, Any] | PathLike) -> Schema:
    """Return the schema that a feature config describes.

    Args:
        config: A dict, or the path of a JSON file, with the groups label, context and feature.

    Examples:
        >>> click = {"is_use": 1, "feature_length": "var_length", "data_type": "int64_list"}
        >>> schema = get_feature_description({"label": {"clicks": click}})
        >>> schema["clicks"], schema.groups["label"]
        (VarLenFeature(dtype='int64'), ['clicks'])
    """
    source = "the config" if isinstance(config, Mapping) else location(config)
    content = config if isinstance(config, Mapping) else _read_json(source)
    if not isinstance(content, Mapping):
        raise DataError(f"{source} must be an object with the groups {', '.join(GROUPS)}")
    content = _groups_of(source, content)
    folder = "" if isinstance(config, Mapping) else os.path.dirname(source)
    features: dict[str, Feature] = {}
    groups: dict[str, list[str]] = {group: [] for group in GROUPS}
    group_of: dict[str, str] = {}
    for group in GROUPS:
        members = content.get(group) or {}
        if not isinstance(members, Mapping):
            raise DataError(f"{source}: the group {group!r} must map names to settings")
        for name, settings in members.items():
            try:
                if not isinstance(settings, Mapping):
                    raise ValueError(f"expected its settings, but found {settings!r}")
                settings = _settings_of(settings)
                if not _is_used(settings):
                    continue
                _refuse_misspelt(settings, _settings_that_apply(settings))
                if group_of.setdefault(name, group) != group:
                    raise ValueError(f"it is in the group {group_of[name]!r} too")
                features[name] = _feature(settings, folder)
            except (TypeError, ValueError, RecursionError) as error:
                raise DataError(f"{source}, feature {name!r} in {group!r}: {error}") from None
            groups[group].append(name)
    return Schema(features, groups)


def _folded(word: Any) -> Any:
    """Return text without its case and separators, so that IS_USE and isUse both match is_use."""
    return re.sub(r"[\s_-]", "", word).lower() if isinstance(word, str) else word


def _spelt(word: Any, known: Iterable[str]) -> Any:
    """Return the known word that `word` is a spelling of, or else `word` itself."""
    return next((own for own in known if _folded(own) == _folded(word)), word)


def _groups_of(source: str, content: Mapping[str, Any]) -> dict[str, Any]:
    groups: dict[str, Any] = {}
    for key, value in content.items():
        if key not in GROUPS and not (isinstance(value, Mapping) and _holds_features(value)):
            continue
        if (group := _spelt(key, GROUPS)) not in GROUPS:
            raise DataError(f"{source}: {key!r} is none of the groups {', '.join(GROUPS)}")
        if group in groups:
            raise DataError(f"{source}: the group {group!r} is given twice, in two spellings")
        groups[group] = value
    return groups


def _holds_features(value: Mapping[str, Any]) -> bool:
    """Tell a misspelt group, whose features would be lost, from a key that only holds notes."""
    objects = [value, *(inner for inner in value.values() if isinstance(inner, Mapping))]
    return any(_folded(key) in ("isuse", "featurelength") for keys in objects for key in keys)


def _settings_of(given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings under their usual spellings. Other keys are notes."""
    settings: dict[str, Any] = {}
    for key, value in given.items():
        if settings.setdefault(own := _spelt(key, _SETTINGS), value) is not value:
            raise ValueError(f"{own} is given twice, in two spellings")
    return settings


def _settings_that_apply(settings: Mapping[str, Any]) -> list[str]:
    keys = ["feature_length", "data_type", "preprocess"]
    if _folded(settings.get("feature_length")) == "fixedlength":
        keys += ["shape", "default_value", "cut"]
    if _folded(settings.get("data_type")) in ("string", "stringlist"):
        keys += ["vocabulary", "hash_buckets"]
    return keys


def _refuse_misspelt(settings: Mapping[str, Any], wanted: list[str]) -> None:
    """Refuse a key that would pass for a note, but is nearly a setting that is not given."""
    absent = [key for key in wanted if key not in settings]
    for key in (own for own in settings if isinstance(own, str) and own not in _SETTINGS):
        for setting in absent:
            word, right = _folded(key), _folded(setting)
            # A key with a further word, such as vocabulary_size, is a note about the setting.
            is_near = abs(len(word) - len(right)) <= 1 and get_close_matches(word, [right], 1, 0.8)
            if is_near or word in map(_folded, _OTHER_NAMES.get(setting, ())):
                raise ValueError(
                    f"{key!r} is no setting. Did you mean {setting!r}? If {key!r} is a note, "
                    f"give {setting} too, which is null if the feature has none"
                )


def _whole(value: Any) -> Any:
    """Return 1.0, "1" or "1.0" as the integer 1, and anything else as it is."""
    if isinstance(value, (str, float)):
        with contextlib.suppress(ArithmeticError, ValueError):
            if (number := Decimal(value)).adjusted() < 20 and number == int(number):
                return int(number)
    return value


def _truth(setting: str, given: Any) -> bool:
    value = _whole(given)
    if isinstance(value, str):
        value = _TRUTHS.get(_folded(value), value)
    if value not in (0, 1):
        cause = f"it has no {setting}" if given is None else f"its {setting} is {given!r}"
        raise ValueError(f"{cause}. Set {setting} to 1 or 0")
    return bool(value == 1)


def _is_used(settings: Mapping[str, Any]) -> bool:
    _refuse_misspelt(settings, ["is_use"])
    return _truth("is_use", settings.get("is_use"))


def _is_padded(preprocess: Any) -> bool:
    """Any other step than pad_sequence is a note for the model, unless it is nearly that word."""
    if isinstance(preprocess, (list, tuple)):
        return sum(map(_is_padded, preprocess)) > 0
    if not isinstance(word := _folded(preprocess), str) or word == "padsequence":
        return isinstance(word, str)
    if word in ("pad", "padding", "padseq") or get_close_matches(word, ["padsequence"], 1, 0.88):
        raise ValueError(f"its preprocess is {preprocess!r}. Write 'pad_sequence', or remove it")
    return False


def _numbering(settings: Mapping[str, Any], dtype: str, folder: str) -> dict[str, Any]:
    """Return the arguments that turn a feature's strings into ids."""
    labels, buckets = settings.get("vocabulary"), _whole(settings.get("hash_buckets"))
    if dtype != "string":
        if labels is not None or buckets is not None:
            setting = "hash_buckets" if labels is None else "vocabulary"
            raise ValueError(
                f"{setting} is for strings, but it holds {dtype}. To read the numbers as they "
                f"are, remove {setting}. If the records hold strings, correct data_type"
            )
        return {}
    if isinstance(labels, (str, os.PathLike)):
        path = os.fspath(labels)
        path = location(path if is_url(path) else os.path.join(folder, os.path.expanduser(path)))
        is_saved = without_codec_suffix(path).lower().endswith(".json")
        labels = Vocabulary.load(path) if is_saved else _lines_of(path)
    return {"vocabulary": labels, "hash_buckets": buckets}


def _lines_of(path: str) -> list[str]:
    labels = [line for _, line in numbered_lines(path)]
    while labels and not labels[-1].strip():
        labels.pop()
    if blank := next((at for at, label in enumerate(labels[1:], 2) if not label.strip()), None):
        raise ValueError(f"line {blank} of {path} is blank, and would shift the later ids")
    return labels


def _feature(settings: Mapping[str, Any], folder: str) -> Feature:
    lengths, lists = ("fixed_length", "var_length"), [f"{own}_list" for own in DTYPES]
    length = choice("feature_length", _spelt(settings.get("feature_length"), lengths), lengths)
    dtype, shape = _spelt(settings.get("data_type"), [*DTYPES, *lists]), settings.get("shape")
    pad = _is_padded(settings.get("preprocess"))
    if length == "var_length":
        dtype = choice("data_type", dtype, lists).removesuffix("_list")
        if pad:
            raise ValueError(
                "it is var_length, so it has no length for pad_sequence to pad to. Make it "
                f"fixed_length with a shape, a default_value and the data_type {dtype}, or "
                "remove preprocess and call .padded() on its column"
            )
        return VarLenFeature(dtype, **_numbering(settings, dtype, folder))
    choice("data_type", dtype, DTYPES)
    sizes = list(map(_whole, shape)) if isinstance(shape, (list, tuple)) else [-1, _whole(shape)]
    if _folded(shape) == SCALAR:
        sizes = [-1]
    elif len(sizes) < 2 or sizes[0] != -1 or 0 in sizes or shape is None:
        raise ValueError(f"shape must be [-1, N] with N at least 1, not {shape!r}")
    default = settings.get("default_value")
    default = _whole(default) if dtype == "int64" else default
    cut = pad and _truth("cut", settings.get("cut") or 0)
    numbering = _numbering(settings, str(dtype), folder)
    return FixedLenFeature(sizes[1:], str(dtype), default, pad=pad, cut=cut, **numbering)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise ValueError(f"the key {key!r} is given twice in one object")
    return dict(pairs)


def _read_json(path: str) -> Any:
    text = bytearray()
    for block in text_blocks(path):
        text += block.text
        if len(text) > MAX_CONFIG_BYTES:
            raise DataError(f"{path}: a config may have {MAX_CONFIG_BYTES:,} bytes at most")
    try:
        return json.loads(text.decode(), object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise DataError(f"{path}, line {error.lineno}: this is not JSON ({error.msg})") from None
    except (ValueError, RecursionError) as error:
        raise DataError(f"{path}: {error}") from None
