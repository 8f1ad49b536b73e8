"""A server that answers its own client until its input is closed."""

import http.server
import subprocess
import sys
import threading

import torch

CLIENT = """
import sys, time, urllib.request
while True:
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(sys.argv[1]).read()
    time.sleep(0.02)
"""

weights = torch.randn(4096, 4096, device="cuda")


def step() -> float:
    return float((weights @ weights).sum().item())


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        answer = str(step()).encode()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, format: str, *args: object) -> None:
        pass


def stop_at_end_of_input() -> None:
    sys.stdin.read()
    client.kill()
    client.wait()
    server.shutdown()


step()
server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
client = subprocess.Popen([sys.executable, "-c", CLIENT, f"http://127.0.0.1:{server.server_port}"])
threading.Thread(target=stop_at_end_of_input).start()
server.serve_forever()
