"""Map label values to classes, and validate the labels that the scan finds."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation

from pyspark.sql.types import BooleanType, DataType, DoubleType, FractionalType, IntegralType

from sparkeval.errors import InputError, listed

# For these pairs of labels the second is taken as positive, so the user need not name it.
CONVENTIONAL_PAIRS = (("0", "1"), ("-1", "1"), ("0.0", "1.0"), ("-1.0", "1.0"), ("false", "true"))
MOST_CLASSES = 1_000
MOST_NUMBERED_CLASSES = 30


@dataclass(frozen=True)
class Labels:
    """The classes of a label column, by index. Binary classes are (negative, positive).

    `values` are their values in the column, by default 0, 1, ... A negative class named None stands for the other label
    that the scan finds, or with `one_vs_rest` for all others. `assumed` means that the user named no positive label.
    """

    column: str
    names: Sequence[str | None]
    values: Sequence[object] | None = None
    one_vs_rest: bool = False
    assumed: bool = False

    @staticmethod
    def numbered(column: str, classes: int) -> Labels:
        """The classes of a column that holds 0, 1, 2 and so on."""
        return Labels(column, [str(index) for index in range(classes)])

    @property
    def held(self) -> tuple[object, ...]:
        return tuple(range(len(self.names)) if self.values is None else self.values)

    def confirm(self, found: Collection[object], column: str) -> list[str]:
        """Return the class names. Raises InputError if the labels `found` in `column` do not match the classes."""
        unexpected = [value for value in found if value not in self.held]
        refuse_quantity(found, [] if self.one_vs_rest else unexpected, column)
        if None in self.names:
            return self.two_names({value: label_text(value) for value in found}, column)
        if unexpected:
            raise InputError(
                f"{_holds(column, unexpected)}, but there are scores only for {listed(self.names)}. "
                "Give every class a score column."
            )
        return [str(name) for name in self.names]

    def two_names(self, found: Mapping[object, str], column: str) -> list[str]:
        """The names of the negative and the positive class, given the text of each label that was found."""
        positive, name = self.held[1], str(self.names[1])
        evident = any({label_text(value) for value in (*found, positive)} <= set(pair) for pair in CONVENTIONAL_PAIRS)
        if len(found) > 2 and not self.one_vs_rest:
            raise InputError(
                f"{_holds(column, found)}, but a positive class allows only two labels. Fix them, or set `positive` "
                "and `one_vs_rest` to compare one with the rest. For multiclass, leave `positive` out; existing "
                "scores then need one for each class (`classes`)."
            )
        if self.assumed and not evident:
            raise _which_is_positive(column, found)
        if positive not in found and not evident:
            raise InputError(f"{_holds(column, found)}, and none is the positive label {positive!r}. Give one of them.")
        others = [text for value, text in found.items() if value != positive]
        return [others[0] if len(others) == 1 else f"not {name}", name]


def evident_positive(found: Collection[object], column: str) -> object:
    """The positive label of a conventional pair such as 0 and 1. Raises InputError for any other labels."""
    pair = sorted(found, key=lambda value: label_text(value).lower())
    if tuple(label_text(value).lower() for value in pair) not in CONVENTIONAL_PAIRS:
        raise _which_is_positive(column, found)
    return pair[1]


def label_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value + 0.0 if isinstance(value, float) else value)


def label_value(written: object, data_type: DataType) -> object:
    """Convert a label as the user wrote it to a value of this type. 1, 1.0 and "1" are the same number."""
    text = label_text(written.item() if hasattr(written, "item") else written)
    if not isinstance(data_type, BooleanType | IntegralType | FractionalType):
        return text
    try:
        number = Decimal({"true": "1", "false": "0"}.get(text.lower(), text))
    except InvalidOperation:
        return text
    if isinstance(data_type, BooleanType) and number in (0, 1):
        return bool(number)
    is_integer = number.is_finite() and number == number.to_integral_value()
    return int(number) if isinstance(data_type, IntegralType) and is_integer else float(number)


def same_label(first: object, second: object) -> bool:
    """Whether two spellings can be of one label, as 1, "1.0" and True can."""
    return label_value(first, DoubleType()) == label_value(second, DoubleType())


def refuse_quantity(found: Collection[object], unexpected: Collection[object], column: str) -> None:
    """Raise InputError if the `unexpected` ones of the labels that were `found` look like measurements."""
    if _is_continuous(unexpected):
        raise InputError(
            f"{_holds(column, found)}. That looks like a quantity, and regression is not supported. "
            "Name a column of classes as the label, or make one by applying a threshold to this one."
        )


def _is_continuous(labels: Collection[object]) -> bool:
    """Whether these distinct labels are more likely measurements than classes."""
    numbers = [value for value in labels if isinstance(value, int | float)]
    return len(numbers) > (2 if any(value % 1 for value in numbers) else MOST_NUMBERED_CLASSES)


def _which_is_positive(column: str, found: Collection[object]) -> InputError:
    return InputError(f"{_holds(column, found)}. Say which of them is `positive` (in a config, under [data]).")


def _holds(column: str, values: Collection[object]) -> str:
    ordered = sorted(values, key=lambda value: value if isinstance(value, int | float) else str(value))
    return f"Column {column!r} holds {listed(ordered)}"
