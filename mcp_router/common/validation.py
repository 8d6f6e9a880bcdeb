"""The pydantic base model and field types for input that people and models write."""

from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from mcp_router.common.errors import InputError, quoted, unknown_name

Model = TypeVar("Model", bound=BaseModel)

_ALLOWED = {
    "bool_parsing": "true or false",
    "bool_type": "true or false",
    "dict_type": "an object",
    "int_from_float": "a whole number",
    "int_parsing": "a whole number",
    "int_type": "a whole number",
    "model_type": "an object",
    "string_pattern_mismatch": "text that is not blank",
    "tuple_type": "a list",
}


def _number(allowed: str, low: float, high: float = float("inf")) -> BeforeValidator:
    def check(value: Any) -> Any:
        try:
            # bool is an int to Python, but `true` is no number to the person who wrote it.
            if not isinstance(value, bool) and low <= float(value) <= high:
                return value
        except (TypeError, ValueError, OverflowError):
            pass
        raise ValueError(f"should be {allowed}")

    return BeforeValidator(check)


def _names(value: Any) -> tuple[str, ...]:
    if value == ():  # a fast path, since most fields of names are left empty
        return ()
    if isinstance(value, str):
        if "[" in value or "{" in value:  # JSON in a string would otherwise be read as names
            raise ValueError("should be a list, or names separated by commas")
        value = [value]
    elif isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    if not isinstance(value, list | tuple) or not all(isinstance(item, str) for item in value):
        raise ValueError("should be a list of names, or names separated by commas")
    names = (name.strip() for name in ",".join(value).split(","))
    return tuple(name for name in names if name)


def text_as_list(value: Any) -> Any:
    """Wrap a lone string in a list, and return any other value unchanged."""
    return [value] if isinstance(value, str) else value


Ceiling = Annotated[int, Field(ge=1), _number("a whole number, 1 or more", 1)]
Count = Annotated[int, _number("a whole number, 0 or more", 0)]
Share = Annotated[float, Field(ge=0, le=1), _number("a number from 0.0 to 1.0", 0, 1)]
Seconds = Annotated[float, _number("a number of seconds, from 0.01 to 86400", 0.01, 86_400)]
Names = Annotated[tuple[str, ...], BeforeValidator(_names)]
Texts = Annotated[tuple[str, ...], BeforeValidator(text_as_list)]
"""A list of strings, or a lone string. Unlike `Names`, the strings are not split at commas."""


class Written(BaseModel):
    """A frozen model in which `null` means "not given" and an unknown key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return data
        known = cls.__pydantic_fields__
        return {key: value for key, value in data.items() if value is not None or key not in known}


def parse(model: type[Model], data: object) -> Model:
    """Validate, raising an `InputError` that names each key, its value and what is allowed."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise InputError(described(model, error)) from None


def described(model: type[BaseModel], error: ValidationError) -> str:
    """One message for the first five faults of a validation error."""
    return "; ".join(_describe(model, fault) for fault in error.errors()[:5])


def _describe(model: type[BaseModel], fault: Mapping[str, Any]) -> str:
    if fault["type"] == "extra_forbidden":
        return unknown_name(fault["loc"][-1], model.model_fields)
    key = ".".join(map(str, fault["loc"]))
    if fault["type"] == "missing":
        return f"{key} is required"
    if fault["type"] in _ALLOWED:
        rule = f"should be {_ALLOWED[fault['type']]}"
    else:
        rule = fault["msg"].removeprefix("Value error, ").removeprefix("Input ")
    if not model.model_config.get("hide_input_in_errors"):
        rule += f" (got {quoted(fault['input'])})"
    return f"{key}: {rule}" if key else rule
