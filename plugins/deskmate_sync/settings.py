"""The sync plugin's settings, which are the operator's alone."""

from fnmatch import fnmatchcase

from pydantic import BaseModel, Field


class SyncSettings(BaseModel):
    allow_private: bool = Field(default=False, frozen=True)
    allowed_hosts: list[str] = Field(default=[], frozen=True)
    """Names such as "*.example.edu", which are fetched without a check of their addresses."""

    def trusts(self, host: str) -> bool:
        return self.allow_private or any(fnmatchcase(host, pattern.lower()) for pattern in self.allowed_hosts)
