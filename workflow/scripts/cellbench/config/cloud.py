"""The `cloud` section of the config. None of it is part of a cell."""

from typing import Annotated

from pydantic import Field

from cellbench.config.settings import AnyCase, Settings, ZeroOrMore

_Id = Annotated[str, AnyCase, Field(pattern=r"^[a-z][a-z0-9.:-]*$", max_length=100)]
_Label = Annotated[str, AnyCase, Field(pattern=r"^[a-z0-9]([a-z0-9-]{0,48}[a-z0-9])?$")]
_Resource = Annotated[str, Field(pattern=r"^[\w@./:-]+$")]


class CloudSettings(Settings):
    project: _Id | None
    zones: ZeroOrMore[_Id]
    machine_type: _Id
    spot: bool
    image: _Resource
    disk_gb: Annotated[int, Field(ge=10, le=65536)]
    network: _Resource
    subnetwork: _Resource | None
    service_account: _Resource
    max_hours: Annotated[float, Field(ge=0.1, le=2880)]
    label: _Label | None
    pip: ZeroOrMore[Annotated[str, Field(pattern=r"^\w[^\n]*$")]]
