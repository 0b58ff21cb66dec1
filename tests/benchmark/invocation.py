"""Plays Lambda for one invocation, so that a worker is the benchmark's own child to measure."""

import http.server
import json
import threading
import time

from benchmark.meter import measure
from infra.server import LOOPBACK

ARN = "arn:aws:lambda:us-east-1:000000000000:function:bench"


def invoke(binary, env, event):
    """The cost of a new worker from its start to its answer."""
    events, answers, over = [event], [], threading.Event()

    class RuntimeApi(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if not events:
                over.wait()
                return
            body = json.dumps(events.pop()).encode()
            self.send_response(200)
            self.send_header("Lambda-Runtime-Aws-Request-Id", "bench")
            self.send_header("Lambda-Runtime-Deadline-Ms", str(int(time.time() + 900) * 1000))
            self.send_header("Lambda-Runtime-Invoked-Function-Arn", ARN)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def do_POST(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_response(202)
            self.send_header("Content-Length", "0")
            self.end_headers()
            answers.append(self.path)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer((LOOPBACK, 0), RuntimeApi) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        platform = {
            "AWS_LAMBDA_RUNTIME_API": f"{LOOPBACK}:{server.server_port}",
            "AWS_LAMBDA_FUNCTION_NAME": "bench",
            "AWS_LAMBDA_FUNCTION_VERSION": "$LATEST",
            "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": "3008",
        }
        try:
            cost = measure([binary], {**env, **platform}, until=lambda: answers)
        finally:
            over.set()
            server.shutdown()
    if not answers[0].endswith("/response"):
        raise SystemExit(f"{binary} answered with an error")
    return cost
