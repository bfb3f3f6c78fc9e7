"""What every section of the config is built from."""

from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo

from eges.core import storage


def _locate(path: str, info: ValidationInfo) -> str:
    if storage.is_uri(path) and urlsplit(path).password:
        raise ValueError("holds a password; give credentials through the environment instead")
    return storage.absolute(path, relative_to=(info.context or {}).get("folder", "."))


Location = Annotated[str, Field(min_length=1, validate_default=True), AfterValidator(_locate)]
OptionalLocation = Annotated[str, Field(min_length=1), AfterValidator(_locate)] | None


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
    )
