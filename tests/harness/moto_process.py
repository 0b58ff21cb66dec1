"""moto, mended where a busy machine would make it fail an apply at random."""

import gc
import sys
import threading

from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
from moto.server import MotoRequestHandler
from werkzeug import Request, Response, run_simple

REMEMBERED = 2000
MOTO = DomainDispatcherApplication(create_backend_app)
# Its models are not safe for threads.
TURN = threading.Lock()
ANSWERS = {}


def application(environ, start_response):
    """Under load Go's SDK loses answers and asks again, which would create an object twice.

    Only its own retries share an id, so a change that furrow sent twice would still show.
    """
    request = Request(environ)
    call = request.method == "POST" and request.headers.get("amz-sdk-invocation-id")
    with TURN:
        answer = ANSWERS.get(call) or Response.from_app(MOTO, environ, buffered=True)
        if call and answer.status_code == 200:
            ANSWERS[call] = answer
        if len(ANSWERS) > REMEMBERED:
            del ANSWERS[next(iter(ANSWERS))]
    start_response(answer.status, answer.headers.to_wsgi_list())
    return [answer.get_data()]


if __name__ == "__main__":
    host, port = sys.argv[1:]
    gc.set_threshold(50_000)
    run_simple(host, int(port), application, threaded=True, request_handler=MotoRequestHandler)
