"""The three servers, each doing the same jobs in the cheapest way that its tools allow."""

import json
import socket

import rig
from rig import ADDRESS, ROOT, Server

from mailward.practice.scopes import PREFIX

_CACHE, _PINS = ROOT / ".cache" / "bench", ROOT / "benchmarks" / "pins"
_SCOPES = [
    PREFIX + name for name in ("readonly", "send", "compose", "modify", "labels", "settings.basic")
]


def _strings(value):
    """The text in a JSON result, unescaped."""
    if isinstance(value, dict | list):
        return " ".join(map(_strings, value.values() if isinstance(value, dict) else value))
    return str(value)


class Mailward:
    name = "Mailward"

    def start(self, google, box, folder, allow=rig.ALLOWED):
        # One archive is within the defaults, but they count over a day, and so over all rounds.
        approval, limits = {"wait_seconds": 45, "changes_over": 10**6}, {"modify": "1000000/day"}
        rig.connect(google, folder, box, approval=approval, limits=limits, **rig.UNTHROTTLED)
        return rig.mailward(google, folder, allow)

    def search(self, server, query):
        return server.text("search_mail", query=query, rows="messages", limit=20)

    def read_thread(self, server, messages):
        return _strings(server.pages("read_thread", thread_id=messages[0].thread_id))

    def read(self, server, ids):
        return _strings(server.pages("read_mail", message_ids=ids))

    def archive(self, server, ids):
        return server.call("organize_mail", message_ids=ids, actions=["archive"])


class WorkspaceMcp:
    name = "workspace-mcp"

    def start(self, google, box, folder):
        token = google.token_json(box, _SCOPES) | {
            "token": "expired",
            "expiry": "2020-01-01T00:00:00",
            "token_uri": google.client_json()["installed"]["token_uri"],
            "scopes": _SCOPES,
        }
        (folder / f"{ADDRESS}.json").write_text(json.dumps(token))
        with socket.create_server(("127.0.0.1", 0)) as probe:
            callback_port = probe.getsockname()[1]  # it checks that this is free, and never listens
        env = {
            "PRACTICE_URL": google.url,
            "USER_GOOGLE_EMAIL": ADDRESS,
            "GOOGLE_OAUTH_CLIENT_ID": token["client_id"],
            "GOOGLE_OAUTH_CLIENT_SECRET": token["client_secret"],
            "WORKSPACE_MCP_CREDENTIALS_DIR": str(folder),
            "WORKSPACE_MCP_HOST": "127.0.0.1",
            "WORKSPACE_MCP_PORT": str(callback_port),
        }
        python = _CACHE / "workspace-mcp" / "bin" / "python"
        command = [python, _PINS / "run_workspace_mcp.py", "--tools", "gmail"]
        return Server(command, env, google, folder)

    def search(self, server, query):
        return server.text("search_gmail_messages", query=query, page_size=20, include_headers=True)

    def read_thread(self, server, messages):
        return server.text("get_gmail_thread_content", thread_id=messages[0].thread_id)

    def read(self, server, ids):
        return server.text("get_gmail_messages_content_batch", message_ids=ids)

    def archive(self, server, ids):
        change = {"message_ids": ids, "remove_label_ids": ["INBOX"], "verify": False}
        return server.text("batch_modify_gmail_message_labels", **change)


class Gongrzhe:
    name = "@gongrzhe"

    def start(self, google, box, folder):
        keys, token = folder / "keys.json", folder / "token.json"
        keys.write_text(json.dumps(google.client_json()))
        token.write_text(json.dumps(google.token_json(box, _SCOPES)))
        env = {
            "PRACTICE_URL": google.url,
            "GMAIL_OAUTH_PATH": str(keys),
            "GMAIL_CREDENTIALS_PATH": str(token),
        }
        main = "gongrzhe/node_modules/@gongrzhe/server-gmail-autoauth-mcp/dist/index.js"
        command = ["node", "--require", _PINS / "preload.cjs", _CACHE / main]
        return Server(command, env, google, folder)

    def search(self, server, query):
        return server.text("search_emails", query=query, maxResults=20)

    def read_thread(self, server, messages):
        """It has no tool for threads, and is given the messages' ids for nothing."""
        return self.read(server, [message.id for message in messages])

    def read(self, server, ids):
        return "\n".join(server.text("read_email", messageId=each) for each in ids)

    def archive(self, server, ids):
        return server.text("batch_modify_emails", messageIds=ids, removeLabelIds=["INBOX"])
