"""The part of Google Cloud Storage's XML API that grapline uses, on localhost, with faults to order."""

import hashlib
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.sax.saxutils import escape

MODIFIED = "Thu, 01 Jan 2026 00:00:00 GMT"
PAGE_SIZE = 3


def etag(data: bytes) -> str:
    return f'"{hashlib.md5(data).hexdigest()}"'


class Emulator(ThreadingHTTPServer):
    """Has one bucket, whatever its name."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.objects: dict[str, bytes] = {}
        self.parts: dict[str, dict[int, bytes]] = {}
        self.states: list[dict[str, bytes]] = []
        """The objects after each request that changed them."""
        self.fault: Callable[[str, str], int | None] = lambda method, key: None
        """The status with which to fail a request."""
        self.lock = threading.Lock()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def listing(self, prefix: str, delimiter: str, start: int) -> str:
        def entry(key: str) -> str:
            if delimiter and delimiter in key[len(prefix) :]:
                folder = key[: key.index(delimiter, len(prefix)) + 1]
                return f"<CommonPrefixes><Prefix>{escape(folder)}</Prefix></CommonPrefixes>"
            facts = f"<Size>{len(self.objects[key])}</Size><ETag>{etag(self.objects[key])}</ETag>"
            return (
                f"<Contents><Key>{escape(key)}</Key><LastModified>2026-01-01T00:00:00Z</LastModified>{facts}</Contents>"
            )

        entries = sorted({entry(key) for key in self.objects if key.startswith(prefix)})
        end = start + PAGE_SIZE
        more = f"<NextContinuationToken>{end}</NextContinuationToken>" if end < len(entries) else ""
        return f"<ListBucketResult>{''.join(entries[start:end])}{more}</ListBucketResult>"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Emulator

    def handle_any(self) -> None:
        url = urlsplit(self.path)
        key, query = unquote(url.path).lstrip("/").partition("/")[2], dict(parse_qsl(url.query, True))
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with self.server.lock:
            if status := self.server.fault(self.command, key):
                # As real servers do, it quotes the request.
                return self.answer(status, f"<Error><Code>Refused</Code>{escape(str(self.headers))}</Error>".encode())
            if self.command in ("GET", "HEAD"):
                return self.read(key, query)
            return self.write(key, query, body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = handle_any

    def read(self, key: str, query: dict[str, str]) -> None:
        if not key:
            start = int(query.get("continuation-token", 0))
            return self.answer(
                200, self.server.listing(query.get("prefix", ""), query.get("delimiter", ""), start).encode()
            )
        if (data := self.server.objects.get(key)) is None:
            return self.answer(404)
        if self.headers.get("If-Match", etag(data)) != etag(data):
            return self.answer(412)
        headers = {"ETag": etag(data), "Last-Modified": MODIFIED}
        if "Range" not in self.headers:
            return self.answer(200, data, headers)
        first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
        return self.answer(
            206, data[first : last + 1], {**headers, "Content-Range": f"bytes {first}-{last}/{len(data)}"}
        )

    def write(self, key: str, query: dict[str, str], body: bytes) -> None:
        objects, parts, reply = self.server.objects, self.server.parts, ""
        if "uploads" in query:
            parts[key], reply = {}, "<Result><UploadId>1</UploadId></Result>"
        elif "partNumber" in query:
            parts[key][int(query["partNumber"])] = body
        elif "uploadId" in query and self.command == "DELETE":
            del parts[key]
        elif "uploadId" in query:
            objects[key] = b"".join(part for _, part in sorted(parts.pop(key).items()))
            reply = f"<Result><ETag>{etag(objects[key])}</ETag></Result>"
        elif self.command == "PUT":
            objects[key] = body
        else:
            objects.pop(key, None)
        self.server.states.append(dict(objects))
        self.answer(200, reply.encode(), {"ETag": etag(body)})

    def answer(self, status: int, body: bytes = b"", headers: dict[str, str] | None = None) -> None:
        self.send_response(status)
        for name, value in {"Content-Length": str(len(body)), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def log_message(self, *_: object) -> None:
        pass
