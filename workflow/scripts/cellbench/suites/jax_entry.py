"""An implementation whose backend is jax."""

from typing import Self

from pydantic import model_validator

from cellbench.config.implementation import Implementation
from cellbench.config.settings import ZeroOrMore


class JaxEntry(Implementation):
    flags: ZeroOrMore[str] = ()  # XLA's

    @model_validator(mode="after")
    def _pass_flags(self) -> Self:
        if self.flags:
            self.env["XLA_FLAGS"] = " ".join([self.env.get("XLA_FLAGS", ""), *self.flags]).strip()
        return self
