from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from memoryhub.core import limits

# The longest address that httptools can split into its parts.
LONGEST_PARSED = 65_535


class LongQueries(HttpToolsProtocol):
    """Takes a query string up to its own limit. A search for 8,000 Chinese characters is past that of httptools."""

    def on_url(self, url: bytes) -> None:
        # Enough is kept for the application to see that it is too long, and to say so.
        if len(self.url) <= LONGEST_PARSED + limits.QUERY_STRING_BYTES:
            super().on_url(url)

    def on_headers_complete(self) -> None:
        self.url, _, query = self.url.partition(b"?")
        super().on_headers_complete()
        self.scope["query_string"] = query
