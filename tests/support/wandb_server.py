"""As much of wandb's service as its own client needs for a run, on loopback."""

import gzip
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class WandbServer(ThreadingHTTPServer):
    """Holds one run's `rows`. `refuse(path)` may give a status to answer with, and `stopped` is the Stop button."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.rows, self.exists, self.stopped = [], False, False
        self.refuse = lambda path: None
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    def answer(self, request):
        for line in request.get("files", {}).get("wandb-history.jsonl", {}).get("content", []):
            self.rows.append(json.loads(line))
        query, name = request.get("query", ""), (request.get("variables") or {}).get("name")
        run = {"id": "1", "name": name, "project": {"id": "1", "name": "p", "entity": {"id": "1", "name": "me"}}}
        if "upsertBucket" in query:
            self.exists = True
            return {"upsertBucket": {"bucket": run}}
        if "RunResumeStatus" in query:
            run |= {"historyLineCount": len(self.rows), "historyTail": json.dumps([*map(json.dumps, self.rows[-1:])])}
            run |= {"summaryMetrics": "{}", "config": "{}", "eventsTail": "[]", "wandbConfig": '{"t": 1}'}
            run |= {"logLineCount": 0, "eventsLineCount": 0}
            return {"model": {"id": "1", "name": "p", "bucket": run if self.exists else None}}
        if "createRunFiles" in query:
            return {"createRunFiles": {"runID": "1", "uploadHeaders": [], "files": []}}
        return {"viewer": {"id": "1", "entity": "me", "username": "me"}}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = json.loads(gzip.decompress(body) if self.headers.get("Content-Encoding") == "gzip" else body)
        status = self.server.refuse(self.path)
        answer = {"errors": [{"message": "no"}]} if status else {"data": self.server.answer(request)}
        answer = json.dumps({**answer, "stopped": self.server.stopped})
        self.send_response(status or 200)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer.encode())

    def log_message(self, *arguments):
        pass
