"""The real Hugging Face client, against a hub on this machine."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from any2track_envs import save_motion

COMMIT, REPOSITORY = "a" * 40, "lvhaidong/LAFAN1_Retargeting_Dataset"
SMALL_LAFAN1 = """
import sys
from any2track_algos.cli.main import main
from any2track_envs.motion.datasets import DATASETS
DATASETS["lafan1"] = DATASETS["lafan1"]._replace(clips=2, frames=int(sys.argv[1]))
sys.exit(main(sys.argv[2:]))
"""


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        files, path = self.server.files, self.path.partition("?")[0]
        self.server.requests.append(path)
        entries = [{"type": "file", "path": name, "size": len(body), "oid": oid(body)} for name, body in files.items()]
        answers = {f"/datasets/{REPOSITORY}/resolve/{COMMIT}/{name}": body for name, body in files.items()}
        answers[f"/api/datasets/{REPOSITORY}/tree/{COMMIT}"] = json.dumps(entries).encode()
        for end in ("", "/revision/main"):
            answers[f"/api/datasets/{REPOSITORY}{end}"] = json.dumps({"id": REPOSITORY, "sha": COMMIT}).encode()
        self.send_response(200 if path in answers else 404)
        body = answers.get(path, b"")
        for key, value in {"Content-Length": len(body), "ETag": f'"{oid(body)}"', "X-Repo-Commit": COMMIT}.items():
            self.send_header(key, str(value))
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


def oid(body):
    return hashlib.sha1(b"blob %d\0" % len(body) + body).hexdigest()


@pytest.fixture
def hub(clips, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files, server.requests = {"h1/walk1_subject1.csv": b"another robot"}, []
        for name, clip in (("walk1_subject1", "walk"), ("jumps1_subject2", "jump")):
            save_motion(tmp_path / "clip.csv", clips[clip])
            server.files[f"g1/{name}.csv"] = (tmp_path / "clip.csv").read_bytes()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_fetch_fills_the_cache_where_the_name_then_finds_it(hub, tmp_path):
    frames = sum(body.count(b"\n") for body in hub.files.values())
    environment = {
        key: value for key, value in os.environ.items() if not key.lower().endswith("_proxy") and key[:3] != "HF_"
    }
    environment |= {"HF_HOME": str(tmp_path / "cache"), "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}"}

    def run(*words, frames=frames):
        command = [sys.executable, "-c", SMALL_LAFAN1, str(frames), "motions", *words]
        done = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    code, said = run("info", "lafan1")
    assert (code, "any2track motions fetch lafan1" in said, hub.requests) == (2, True, [])
    code, said = run("fetch", "lafan1")
    assert (code, "CC BY-NC-ND" in said, "2 clips" in said) == (0, True, True), said
    assert not any("h1/" in path for path in hub.requests)
    hub.requests.clear()
    code, said = run("info", "LAFAN1")
    assert (code, "jumps1_subject2" in said, hub.requests) == (0, True, []), said
    code, said = run("fetch", "lafan1", frames=frames + 1)
    assert (code, "--again" in said) == (2, True)
