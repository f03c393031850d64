"""Splits a long list into numbered pages. The macro `pager` in parts.html shows the links."""

from dataclasses import dataclass

from starlette.datastructures import URL

from deskmate.web.pages import Visit


@dataclass(frozen=True)
class Pager:
    url: URL
    number: int
    size: int
    total: int

    @classmethod
    def of(cls, visit: Visit, total: int, size: int) -> "Pager":
        """The page that the address asks for, or the last one if the list has become too short for that."""
        asked = visit.login.request.query_params.get("page", "")
        number = min(int(asked[:9]) if asked.isdecimal() else 1, -(-total // size))
        return cls(visit.login.request.url, max(number, 1), size, total)

    @property
    def start(self) -> int:
        return (self.number - 1) * self.size

    @property
    def stop(self) -> int:
        return min(self.start + self.size, self.total)

    def link(self, step: int) -> str:
        """The link is relative, because behind a proxy the request's own scheme and host are not the browser's."""
        return f"?{self.url.include_query_params(page=self.number + step).query}"
