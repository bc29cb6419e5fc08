"""The base of every figure that reaches a reply or a model file."""

from pydantic import BaseModel, ConfigDict


class Result(BaseModel):
    """JSON has no NaN or infinity, so a figure that does not exist is None."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)
