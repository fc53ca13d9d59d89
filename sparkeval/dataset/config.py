"""The sections of a config that describe the data: [data], [split] and [features]."""

import dataclasses
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, Field, PlainSerializer, model_validator

from sparkeval.errors import InputError, unknown
from sparkeval.ml.features.steps import FeatureSteps
from sparkeval.sources.options import ReadOptions

MOST_FOLDS = 100


def _check_keys(given: Any, known: Collection[str]) -> Any:
    for key in given if isinstance(given, Mapping) else ():
        if key not in known:
            raise unknown("key", str(key), known)
    return given


def keys_of(settings: type) -> BeforeValidator:
    """A validator that raises InputError for a key that is not a field of the dataclass `settings`."""
    return BeforeValidator(lambda given: _check_keys(given, [field.name for field in dataclasses.fields(settings)]))


def _reject_true_as_count(given: Any) -> Any:
    for key in ("pca", "select"):
        if isinstance(given, Mapping) and given.get(key) is True:
            raise InputError(f"{key} is how many features to keep, so give a number.")
    return given


ONE_OR_SEVERAL = BeforeValidator(lambda given: [given] if isinstance(given, str) else given)
SourceName = Annotated[str, BeforeValidator(lambda given: str(given) if isinstance(given, Path) else given)]
Names = Annotated[list[str], ONE_OR_SEVERAL]
# An unset group is inferred from the data. `group = false` turns grouping off, and is stored as an empty name.
Group = Annotated[
    str, BeforeValidator(lambda given: "" if given is False else given), PlainSerializer(lambda name: name or False)
]
Steps = Annotated[FeatureSteps, keys_of(FeatureSteps), BeforeValidator(_reject_true_as_count)]


class ConfigSection(BaseModel, frozen=True):
    @model_validator(mode="before")
    @classmethod
    def _reject_unknown_keys(cls, given: Any) -> Any:
        return _check_keys(given, cls.model_fields)


class SourceConfig(ConfigSection, frozen=True):
    source: SourceName
    where: str | None = None
    read: Annotated[ReadOptions, keys_of(ReadOptions)] | None = None


class DataConfig(SourceConfig, frozen=True):
    version: int | None = Field(None, ge=0)
    timestamp: Annotated[str, BeforeValidator(str)] | None = None
    label: str
    positive: bool | int | float | str | None = None
    one_vs_rest: bool = False
    cut: Literal["median"] | None = None
    drop_missing_labels: bool = False
    id: str | None = None
    weight: str | None = None
    features: Names | None = Field(None, min_length=1)
    exclude: Names = []
    numbers: Names = []
    categories: Names = []
    image: str | None = None

    @model_validator(mode="after")
    def _validate(self) -> Self:
        if self.version is not None and self.timestamp is not None:
            raise InputError("Give version or timestamp, not both.")
        if self.one_vs_rest and (self.positive is None or self.cut):
            raise InputError("one_vs_rest needs `positive`, the one label to set against the rest, and takes no `cut`.")
        if self.cut and self.positive not in (None, "high", "low"):
            raise InputError(
                f"A median cut makes the labels 'high' and 'low', so positive cannot be {self.positive!r}."
            )
        if both := set(self.numbers) & set(self.categories):
            raise InputError(f"{min(both)!r} is among both numbers and categories.")
        return self


class SplitConfig(ConfigSection, frozen=True):
    test: float = Field(default=0.2, gt=0, lt=1)
    folds: int = Field(default=5, ge=2, le=MOST_FOLDS)
    group: Group | None = None
    time: str | None = None
    nested: bool = False

    @model_validator(mode="after")
    def _validate(self) -> Self:
        if self.group and self.time:
            raise InputError("Split by group or by time, not both.")
        if self.nested and (self.time or self.folds < 3):
            raise InputError("nested needs 3 folds or more, and cannot go with a time split.")
        return self


class DatasetConfig(ConfigSection, frozen=True):
    seed: int = Field(7, ge=0, lt=1 << 31)
    data: DataConfig
    split: SplitConfig = SplitConfig()
    features: Steps = FeatureSteps()

    def grouped_by(self, group: str | None) -> Self:
        return self.model_copy(update={"split": self.split.model_copy(update={"group": group})})
