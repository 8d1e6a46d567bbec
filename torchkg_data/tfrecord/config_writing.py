"""Writes features as a JSON feature config."""

import json
from collections.abc import Mapping
from typing import Any

from torchkg_data._io.atomic import AtomicFile
from torchkg_data._io.compression import compressed_by_suffix
from torchkg_data._io.opening import PathLike, location
from torchkg_data.tfrecord.feature_types import Feature, VarLenFeature

GROUPS = ("label", "context", "feature")
MAX_CONFIG_BYTES = 1 << 26
SCALAR = "scalar"  # This is the shape of a feature that comes as [B].


def save_config(
    features: Mapping[str, Feature], groups: Mapping[str, list[str]], path: PathLike
) -> None:
    group_of = {name: group for group in GROUPS for name in groups.get(group, ())}
    config: dict[str, dict[str, Any]] = {group: {} for group in GROUPS}
    for name, feature in features.items():
        try:
            config[group_of.get(name, "feature")][name] = _settings(feature)
        except ValueError as error:
            raise ValueError(f"a config cannot hold the feature {name!r}: {error}") from None
    text, path = f"{json.dumps(config, ensure_ascii=False, indent=1)}\n".encode(), location(path)
    if len(text) > MAX_CONFIG_BYTES:
        raise ValueError(
            f"a config may have {MAX_CONFIG_BYTES:,} bytes at most. Save large vocabularies with "
            "Vocabulary.save, and give their paths in the config"
        )
    with AtomicFile(path) as file:
        file.write(compressed_by_suffix(path, text))


def _settings(feature: Feature) -> dict[str, Any]:
    settings: dict[str, Any] = {"is_use": 1}
    if isinstance(feature, VarLenFeature):
        settings.update(feature_length="var_length", data_type=f"{feature.dtype}_list")
    elif not feature.length:
        raise ValueError(f"its shape {feature.shape} has no values")
    else:
        settings.update(
            feature_length="fixed_length",
            data_type=feature.dtype,
            shape=[-1, *feature.shape] if feature.shape else SCALAR,
            default_value=_as_json(feature.default_value),
            preprocess="pad_sequence" if feature.pad else None,
            cut=feature.cut or None,
        )
    labels = None if feature.vocabulary is None else list(feature.vocabulary)
    settings.update(hash_buckets=feature.hash_buckets, vocabulary=labels)
    return {key: value for key, value in settings.items() if value is not None}


def _as_json(value: Any) -> Any:
    if isinstance(value, tuple):
        return list(map(_as_json, value))
    return value.decode() if isinstance(value, bytes) else value
