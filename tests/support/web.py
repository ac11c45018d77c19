"""`snapbus serve` on a port of its own, and clients of it."""

import http.client
import json
from urllib.parse import parse_qs, urlsplit

from harness import PATIENCE

QUESTION = {"id": "test", "key": "", "wantsValue": True, "shown": "", "until": 0}
QUESTION |= {"rows": 500, "length": 4000, "glances": [], "series": []}


class Site:
    def __init__(self, bus, *arguments, port=0):
        self.process = bus.start("snapbus", "serve", "--listen", f"127.0.0.1:{port}", *arguments)
        self.url = self.process.out.next().strip()
        self.port = urlsplit(self.url).port
        (self.token,) = parse_qs(urlsplit(self.url).query).get("token", [None])

    def open(self, path, method="GET", logs_in=True, body=None, **headers):
        if logs_in and self.token:
            headers["Authorization"] = f"Bearer {self.token}"
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        connection.request(method, path, body, headers=named | {"Connection": "close"})
        return connection.getresponse()

    def get(self, path, status=200, **options):
        with self.open(path, **options) as response:
            text = response.read().decode()
        assert response.status == status, text
        return text

    def ask(self, **wishes):
        """The page's own question. Returns the reply's JSON, and its bytes."""
        with self.open("/api/page", "POST", body=json.dumps(QUESTION | wishes)) as response:
            reply = response.read()
        assert response.status == 200, reply
        start = len(reply) - 4 - int.from_bytes(reply[-4:], "little")
        return json.loads(reply[start:-4]), reply[:start]


def events(response, name="message"):
    """The data of each server-sent event of that name."""
    kind = "message"
    for line in response:
        field, _, text = line.decode().partition(": ")
        if field == "data" and kind == name:
            yield json.loads(text)
        kind = text.strip() if field == "event" else "message"
