"""A small Hugging Face Hub on loopback, for the real clients to talk to."""

import base64
import hashlib
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlparse

TOKEN = "hf_stand_in"
QUOTA = "Private repository storage limit reached, please upgrade your plan"
RESET_SECONDS = 55


def git_sha(data):
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()


def is_large(path):
    return path.endswith((".parquet", ".png"))


@dataclass
class Repo:
    private: bool = False
    commits: dict = field(default_factory=dict)
    tags: dict = field(default_factory=dict)
    head: str = ""

    def commit(self, files):
        self.head = hashlib.sha1(
            f"{self.head} {sorted((p, git_sha(d)) for p, d in files.items())}".encode()
        ).hexdigest()
        self.commits[self.head] = files
        return self.head

    def resolve(self, revision):
        sha = self.head if revision in (None, "main") else self.tags.get(revision, revision)
        return sha if sha in self.commits else None

    @property
    def files(self):
        return self.commits[self.head]


class Hub(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos, self.blobs, self.requests = {}, {}, []
        # Each fault is used once: a pattern of "METHOD path", and a status, "drop", "lose the answer" or a function.
        self.faults = []
        self.files_per_commit = 99
        self.ranges_served = 0
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def put(self, name, files, kind="datasets", private=False):
        return self.repos.setdefault((kind, name), Repo(private)).commit(files)

    def put_folder(self, name, folder, kind="models"):
        paths = [path for path in folder.rglob("*") if path.is_file()]
        return self.put(name, {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}, kind)

    def handle_error(self, request, address):
        pass  # dropped connections are part of the tests


class Handler(BaseHTTPRequestHandler):
    answer_is_lost = False

    def log_message(self, *_):
        pass

    def reply(self, body=None, status=200, **headers):
        if self.answer_is_lost:
            return self.connection.close()
        # The Hub states the allowance in every answer, and never sends Retry-After.
        headers = {
            "RateLimit": f'"api";r={0 if status == 429 else 499};t={RESET_SECONDS}',
            "RateLimit_Policy": '"fixed window";"api";q=500;w=300',
        } | headers
        data = body if isinstance(body, bytes) else json.dumps({} if body is None else body).encode()
        self.send_response(status)
        for name, value in ({"Content_Length": len(data)} | headers).items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    def serve(self):
        hub, path = self.server, unquote(urlparse(self.path).path)
        line = f"{self.command} {path}"
        hub.requests.append(line)
        length = int(self.headers.get("Content-Length") or 0)
        fault = next((fault for fault in list(hub.faults) if re.search(fault[0], line)), None)
        if fault:
            hub.faults.remove(fault)
            if fault[1] == "drop":
                self.rfile.read(length // 2)
                return self.connection.close()
        self.body = self.rfile.read(length)
        if fault and isinstance(fault[1], int):
            reason = QUOTA if fault[1] == 403 else "fault"
            return self.reply({"error": reason}, fault[1], X_Error_Message=reason)
        if fault and callable(fault[1]):
            fault[1]()
        self.answer_is_lost = bool(fault) and fault[1] == "lose the answer"
        self.trusted = self.headers.get("Authorization") == f"Bearer {TOKEN}"
        if path.startswith("/lfs/"):
            hub.blobs[hashlib.sha256(self.body).hexdigest()] = self.body
            return self.reply()
        if path == "/api/validate-yaml":
            return self.reply()
        if self.command == "POST" and not self.trusted and "paths-info" not in path:
            return self.reply({"error": "Invalid credentials"}, 401)
        if path == "/api/repos/create":
            asked = json.loads(self.body)
            name = f"{asked['organization']}/{asked['name']}"
            known = ("datasets", name) in hub.repos
            if not known:
                hub.put(
                    name, {".gitattributes": b""}, private=asked.get("private") or asked.get("visibility") == "private"
                )
            return self.reply({"url": f"{hub.url}/datasets/{name}"}, 409 if known else 200)
        found = re.fullmatch(
            r"(?:/api)?(?:/(datasets|models))?/([^/]+/[^/]+?)(?:\.git)?(?:/([^/]+)(?:/([^/]+)(?:/(.+))?)?)?", path
        )
        repo = found and hub.repos.get((found[1] or "models", found[2]))
        if not repo or (repo.private and not self.trusted):
            return self.reply({"error": "Repository not found"}, 404, X_Error_Code="RepoNotFound")
        _, name, action, revision, rest = found.groups()
        if action == "info":
            return self.lfs_batch()
        if not (sha := repo.resolve(revision)):
            return self.reply({"error": "Revision not found"}, 404, X_Error_Code="RevisionNotFound")
        return getattr(self, (action or "revision").replace("-", "_"))(repo, name, sha, rest)

    do_GET = do_HEAD = do_POST = do_PUT = serve

    def lfs_batch(self):
        objects = json.loads(self.body)["objects"]
        for one in objects:
            if one["oid"] not in self.server.blobs:
                one["actions"] = {"upload": {"href": f"{self.server.url}/lfs/{one['oid']}"}}
        self.reply({"transfer": "basic", "objects": objects})

    def revision(self, repo, name, sha, _):
        siblings = [{"rfilename": path} for path in repo.commits[sha]]
        self.reply({"id": name, "sha": sha, "private": repo.private, "siblings": siblings})

    def refs(self, repo, *_):
        tags = [{"name": tag, "ref": f"refs/tags/{tag}", "targetCommit": sha} for tag, sha in repo.tags.items()]
        self.reply({"branches": [], "converts": [], "tags": tags})

    def entries(self, files):
        folders = {"/".join(path.split("/")[:n]) for path in files for n in range(1, path.count("/") + 1)}
        listed = [{"type": "file", "path": p, "size": len(data), "oid": git_sha(data)} for p, data in files.items()]
        for entry in listed:
            if is_large(entry["path"]):
                oid = hashlib.sha256(files[entry["path"]]).hexdigest()
                entry["lfs"] = {"oid": oid, "size": entry["size"], "pointerSize": 130}
        return listed + [{"type": "directory", "path": folder, "oid": "0" * 40} for folder in sorted(folders)]

    def tree(self, repo, _, sha, folder):
        prefix, deep = f"{folder}/" if folder else "", "recursive=true" in self.path.lower()
        below = [one for one in self.entries(repo.commits[sha]) if one["path"].startswith(prefix)]
        if not below:
            return self.reply({"error": "Entry not found"}, 404, X_Error_Code="EntryNotFound")
        self.reply([one for one in below if deep or "/" not in one["path"][len(prefix) :]])

    def paths_info(self, repo, _, sha, __):
        asked = unquote(self.body.decode())
        self.reply(
            [
                one
                for one in self.entries(repo.commits[sha])
                if re.search(rf"[=\"]{re.escape(one['path'])}($|[&\"])", asked)
            ]
        )

    def resolve(self, repo, _, sha, path):
        if path not in repo.commits[sha]:
            return self.reply({"error": "Entry not found"}, 404, X_Error_Code="EntryNotFound", X_Repo_Commit=sha)
        data = repo.commits[sha][path]
        headers = {"ETag": f'"{git_sha(data)}"', "X_Repo_Commit": sha, "Accept_Ranges": "bytes"}
        asked = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        if not asked:
            return self.reply(data, **headers)
        first, last = int(asked[1]), min(int(asked[2] or len(data)), len(data) - 1)
        self.server.ranges_served += 1
        self.reply(data[first : last + 1], 206, Content_Range=f"bytes {first}-{last}/{len(data)}", **headers)

    def xet_write_token(self, *_):
        """Leads the real Xet client back here, where only faults await it."""
        token = {"casUrl": f"{self.server.url}/cas", "accessToken": "xet_stand_in", "exp": 2**32}
        headers = {"X_Xet_Cas_Url": token["casUrl"], "X_Xet_Access_Token": token["accessToken"]}
        self.reply(token, X_Xet_Token_Expiration=token["exp"], **headers)

    def preupload(self, repo, *_):
        def state(path):
            large, data = is_large(path), repo.files.get(path)
            oid = data and (hashlib.sha256(data).hexdigest() if large else git_sha(data))
            return {"path": path, "uploadMode": "lfs" if large else "regular", "shouldIgnore": False, "oid": oid}

        self.reply({"files": [state(one["path"]) for one in json.loads(self.body)["files"]]})

    def commit(self, repo, name, *_):
        files = dict(repo.files)
        header, *lines = map(json.loads, self.body.splitlines())
        if len(lines) > self.server.files_per_commit:
            return self.reply({"error": "Too many files in one commit"}, 413)
        if header["value"].get("parentCommit", repo.head) != repo.head:
            return self.reply({"error": "A commit has happened since. Please refresh and try again."}, 412)
        for line in lines:
            value = line["value"]
            if line["key"] == "file":
                files[value["path"]] = base64.b64decode(value["content"])
            elif line["key"] == "lfsFile":
                files[value["path"]] = self.server.blobs[value["oid"]]
            elif line["key"] == "deletedFile":
                if value["path"] not in files:
                    return self.reply({"error": "A file with this name doesn't exist"}, 404)
                del files[value["path"]]
        sha = repo.commit(files)
        self.reply({"commitOid": sha, "commitUrl": f"{self.server.url}/datasets/{name}/commit/{sha}"})

    def tag(self, repo, _, sha, __):
        tag = json.loads(self.body)["tag"]
        if tag in repo.tags:
            return self.reply({"error": "Tag exists"}, 409)
        repo.tags[tag] = sha
        self.reply()
