"""A bare HTTP client for the practice mailbox's REST API."""

import base64
import email

import httpx2

GMAIL = "https://www.googleapis.com/auth/gmail."
ROOT = "/gmail/v1/users/me/"


def client(google, token):
    headers = {"Authorization": f"Bearer {token}"}
    return httpx2.Client(base_url=google.url + ROOT, headers=headers, trust_env=False)


def encode(raw):
    return base64.urlsafe_b64encode(raw).decode().rstrip("=")


def decode(text):
    return base64.urlsafe_b64decode(text)


def letter(to="ana@example.org", subject="Hello", **headers):
    fields = {"To": to, "Subject": subject, **{k.replace("_", "-"): v for k, v in headers.items()}}
    return "".join(f"{k}: {v}\r\n" for k, v in fields.items() if v).encode() + b"\r\nText\r\n"


def reason(response):
    return response.status_code, response.json()["error"]["errors"][0]["reason"]


def pages(api, path, key, **params):
    """Every item of a paged list."""
    items = []
    while True:
        page = api.get(path, params=params).json()
        items += page.get(key, [])
        if "nextPageToken" not in page:
            return items
        params["pageToken"] = page["nextPageToken"]


def post_batch(api, google, paths):
    part = "--b\r\nContent-Type: application/http\r\nContent-ID: <{}>\r\n\r\nGET {}\r\n\r\n"
    parts = [part.format(n, ROOT + path) for n, path in enumerate(paths)]
    headers = {"Content-Type": "multipart/mixed; boundary=b"}
    return api.post(
        google.url + "/batch/gmail/v1", content="".join(parts) + "--b--", headers=headers
    )


def batch(api, google, paths):
    """GET these paths in one batch, and return each part's Content-ID and status."""
    reply = post_batch(api, google, paths)
    head = f"Content-Type: {reply.headers['content-type']}\r\n\r\n".encode()
    parts = email.message_from_bytes(head + reply.content).get_payload()
    return [(part["Content-ID"], int(part.get_payload().split()[1])) for part in parts]
