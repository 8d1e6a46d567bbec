"""Maps names to features."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from torchkg_data._io.opening import PathLike
from torchkg_data._migrations import moved_names
from torchkg_data._runtime.arguments import choice
from torchkg_data.tfrecord.config_writing import save_config
from torchkg_data.tfrecord.feature_types import Feature

__getattr__ = moved_names(__name__)


class Schema(Mapping[str, Feature]):
    """A read-only mapping from names to features. `schema | features` adds or replaces some.

    Args:
        features: A `FixedLenFeature` or a `VarLenFeature` for each name.
        groups: The names in each group of a config. They are kept as the attribute `groups`.
    """

    def __init__(
        self, features: Mapping[str, Feature], groups: Mapping[str, Iterable[str]] | None = None
    ) -> None:
        if not isinstance(features, Mapping):
            raise TypeError(
                f"a schema must map names to features, but this is a {type(features).__name__}. "
                "get_feature_description makes a schema from a config"
            )
        for name, feature in features.items():
            if not isinstance(name, str) or not isinstance(feature, Feature):
                raise TypeError(
                    f"the feature {name!r} must be named by text, and be a FixedLenFeature or a "
                    "VarLenFeature. get_feature_description makes a schema from a config"
                )
        self._features = dict(features)
        self.groups = {group: list(names) for group, names in (groups or {}).items()}

    def replace(self, name: str, **changes: Any) -> "Schema":
        """Return a copy in which one feature has other settings, such as `vocabulary=labels`."""
        return self | {name: replace(self[choice("name", name, self)], **changes)}

    def without(self, *names: str) -> "Schema":
        """Return a copy that lacks these features."""
        gone = {choice("name", name, self) for name in names}
        groups = {group: [n for n in own if n not in gone] for group, own in self.groups.items()}
        return Schema({name: own for name, own in self.items() if name not in gone}, groups)

    def save(self, path: PathLike) -> None:
        """Write a JSON config, with its vocabularies, that `get_feature_description` reads."""
        save_config(self, self.groups, path)

    def __or__(self, features: Mapping[str, Feature]) -> "Schema":
        return Schema({**self, **features}, self.groups)

    def __getitem__(self, name: str) -> Feature:
        return self._features[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._features)

    def __len__(self) -> int:
        return len(self._features)

    def __repr__(self) -> str:
        return f"Schema({self._features!r})"
