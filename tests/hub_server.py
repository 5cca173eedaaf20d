"""As much of the Hub's HTTP interface as huggingface-hub uses to upload through Git LFS and to download."""

import base64
import hashlib
import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOKEN = "hf_test"


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.commits, self.heads, self.private, self.blobs, self.downloads = {}, {}, set(), {}, []

    def commit(self, repository, files):
        revision = hashlib.sha1(str(len(self.commits)).encode()).hexdigest()
        self.commits[revision] = self.commits.get(self.heads.get(repository), {}) | files
        self.heads[repository] = revision
        return revision


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, body=b"", status=200, headers=()):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for header in (*headers, ("Content-Length", len(body))):
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def body(self):
        return self.rfile.read(int(self.headers["Content-Length"]))

    def authorised(self):
        return self.headers.get("Authorization") == f"Bearer {TOKEN}"

    def do_GET(self):
        hub, (owner, name, _, revision, file) = self.server, self.path.strip("/").split("/")
        repository = f"{owner}/{name}"
        if repository not in hub.heads or (repository in hub.private and not self.authorised()):
            return self.reply(status=401, headers=[("X-Error-Code", "RepoNotFound")])
        revision = hub.heads[repository] if revision == "main" else revision
        if revision not in hub.commits:
            return self.reply(status=404, headers=[("X-Error-Code", "RevisionNotFound")])
        if (data := hub.commits[revision].get(file)) is None:
            return self.reply(status=404, headers=[("X-Error-Code", "EntryNotFound"), ("X-Repo-Commit", revision)])
        if self.command == "GET":
            hub.downloads.append(file)
        self.reply(data, headers=[("X-Repo-Commit", revision), ("ETag", f'"{hashlib.sha256(data).hexdigest()}"')])

    do_HEAD = do_GET

    def do_PUT(self):
        self.server.blobs[self.path.removeprefix("/lfs/")] = self.body()
        self.reply()

    def do_POST(self):
        hub, body = self.server, self.body()
        if not self.authorised():
            self.reply({"error": "Invalid credentials"}, 401)
        elif self.path == "/api/validate-yaml":
            self.reply({})
        elif self.path == "/api/repos/create":
            asked = json.loads(body)
            repository = f"{asked['organization']}/{asked['name']}"
            if repository not in hub.heads and (asked.get("private") or asked.get("visibility") == "private"):
                hub.private.add(repository)
            self.reply({"url": f"{hub.url}/{repository}"}, 409 if repository in hub.heads else 200)
        elif "/preupload/" in self.path:
            modes = {
                f["path"]: "lfs" if f["path"].endswith("safetensors") else "regular" for f in json.loads(body)["files"]
            }
            self.reply(
                {"files": [{"path": path, "uploadMode": mode, "shouldIgnore": False} for path, mode in modes.items()]}
            )
        elif self.path.endswith("/objects/batch"):
            wanted = json.loads(body)["objects"]
            self.reply(
                {"objects": [o | {"actions": {"upload": {"href": f"{hub.url}/lfs/{o['oid']}"}}} for o in wanted]}
            )
        else:
            repository = "/".join(self.path.split("/")[3:5])
            added = [json.loads(line)["value"] for line in body.splitlines()[1:]]
            files = {v["path"]: hub.blobs[v["oid"]] if "oid" in v else base64.b64decode(v["content"]) for v in added}
            revision = hub.commit(repository, files)
            self.reply({"commitUrl": f"{hub.url}/{repository}/commit/{revision}", "commitOid": revision})
