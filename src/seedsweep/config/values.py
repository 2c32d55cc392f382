"""Value types that accept numbers and words as people spell them."""

import json
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

MAX_COUNT = 10**12


def _number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    if not isinstance(value, str):
        return value
    try:
        return float(value)
    except ValueError:
        raise ValueError("should be a number, such as 100000, 1e5 or 0.5") from None


def _word(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _savable(value: Any) -> Any:
    if json.loads(json.dumps(value, default=repr)) != value:
        raise ValueError("env.kwargs and algo.params are saved as JSON, so their keys must be text")
    return value


Arguments = Annotated[dict[str, Any], BeforeValidator(_savable)]
AsList = BeforeValidator(lambda value: [value] if isinstance(value, str) else value or [])
AnyCase = BeforeValidator(_word)
NullIsNone = BeforeValidator(lambda value: _word(value or "none"))
Whole = Annotated[int, BeforeValidator(_number), Field(ge=0, le=MAX_COUNT)]
Count = Annotated[int, BeforeValidator(_number), Field(ge=1, le=MAX_COUNT)]
Real = Annotated[float, BeforeValidator(_number), Field(allow_inf_nan=False)]
Positive = Annotated[Real, Field(gt=0)]
NonNegative = Annotated[Real, Field(ge=0)]
Fraction = Annotated[Real, Field(ge=0, le=1)]
ImportPath = Annotated[str, Field(pattern=r"^\w+(\.\w+)*:\w+$")]


class Section(BaseModel):
    """A block of YAML in which an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)
