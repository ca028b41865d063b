// Real gateways and Python frameworks that state no limit, from Debian's packages, behind a relay that adds a network's delay.
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { Agent, get } from 'node:http';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { freePort } from './redis.js';
import { listen, type Server } from './serve.js';

/** Debian's own Python, which sees Debian's packages. */
const PYTHON = '/usr/bin/python3';
const env = { ...process.env, PATH: `${process.env.PATH}:/usr/sbin` };

export const hasNginx = () => !spawnSync('nginx', ['-v'], { env }).error;

/** Writes `files` to a folder of its own, runs a command there, and relays to the port that it opens. */
async function launch(
  setUp: (port: number, dir: string) => { files: Record<string, string>; command: string[] },
): Promise<Server> {
  const [port, dir] = [await freePort(), mkdtempSync(join(tmpdir(), 'axios-quota-server-'))];
  const { files, command } = setUp(port, dir);
  for (const [name, text] of Object.entries(files)) writeFileSync(join(dir, name), text);
  const child = spawn(command[0], command.slice(1), { cwd: dir, env, stdio: 'ignore' });
  const exited = once(child, 'exit');
  while (!(await isOpen(port)))
    if (await Promise.race([exited, sleep(50)])) throw new Error(`${command[0]} exited`);

  const agent = new Agent({ keepAlive: true });
  const relay = await listen((request, response) =>
    get({ host: '127.0.0.1', port, path: request.url, agent }, (answer) => {
      const fields = Object.entries(answer.resume().headers);
      const headers = Object.fromEntries(fields.filter(([name]) => /rate|retry|date/.test(name)));
      response.writeHead(answer.statusCode!, headers).end();
    }).on('error', () => response.writeHead(502).end()),
  );
  const { close } = relay;
  relay.close = async () => {
    await close();
    agent.destroy();
    child.kill();
    await exited;
    if (existsSync(dir)) rmSync(dir, { recursive: true });
  };
  return relay;
}

const isOpen = (port: number) =>
  new Promise((resolve) => {
    const socket = connect(port, '127.0.0.1', () => (socket.end(), resolve(true))).on('error', () =>
      resolve(false),
    );
  });

/** `limit_req`: a bucket of `burst` that refills at `perSecond`. */
export const serveNginx = (perSecond: number, burst: number) =>
  launch((port, dir) => ({
    files: {
      'nginx.conf': `daemon off; master_process off; pid nginx.pid; error_log /dev/null; events {}
        http {
          access_log off; limit_req_status 429; limit_req_zone $server_port zone=api:1m rate=${perSecond}r/s;
          ${['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((kind) => `${kind}_temp_path ${kind};`).join(' ')}
          server { listen 127.0.0.1:${port}; location / { limit_req zone=api burst=${burst} nodelay; empty_gif; } }
        }`,
    },
    command: ['nginx', '-p', dir, '-c', 'nginx.conf', '-e', '/dev/null'],
  }));

/** `http_req_rate`: a weighted window that counts refusals too. */
export const serveHaproxy = (max: number, seconds: number) =>
  launch((port) => ({
    files: {
      'haproxy.cfg': `frontend api
        mode http
        timeout client 60s
        bind 127.0.0.1:${port}
        stick-table type ip size 1k expire 10m store http_req_rate(${seconds}s)
        http-request track-sc0 src
        http-request return status 429 if { sc_http_req_rate(0) gt ${max} }
        http-request return status 200\n`,
    },
    command: ['haproxy', '-db', '-f', 'haproxy.cfg'],
  }));

const python = (app: string) =>
  launch((port) => ({
    files: { 'app.py': app },
    command: [PYTHON, '-m', 'gunicorn', '--bind', `127.0.0.1:${port}`, '--backlog', '4096', 'app:app'],
  }));

/** Django REST framework: a sliding log, with Retry-After. */
export const serveDjango = (max: number, seconds: number) =>
  python(`
from django.conf import settings
settings.configure(ROOT_URLCONF='app', ALLOWED_HOSTS=['*'], SECRET_KEY='none', REST_FRAMEWORK={
    'UNAUTHENTICATED_USER': None, 'DEFAULT_AUTHENTICATION_CLASSES': [], 'DEFAULT_RENDERER_CLASSES': ['rest_framework.renderers.JSONRenderer']})
from django.core.wsgi import get_wsgi_application
app = get_wsgi_application()
from django.urls import re_path
from rest_framework.response import Response
from rest_framework.throttling import SimpleRateThrottle
from rest_framework.views import APIView

class Throttle(SimpleRateThrottle):
    rate = 'fixed'
    def parse_rate(self, rate): return ${max}, ${seconds}
    def get_cache_key(self, request, view): return 'everyone'

class Items(APIView):
    throttle_classes = [Throttle]
    def get(self, request): return Response({})

urlpatterns = [re_path('', Items.as_view())]
`);

/** Flask-Limiter. With `headers`, its resets are epoch seconds. */
export const serveFlask = (
  max: number,
  seconds: number,
  strategy: 'fixed-window' | 'moving-window',
  headers: boolean,
) =>
  python(`
from flask import Flask
from flask_limiter import Limiter

app = Flask(__name__)
Limiter(key_func=lambda: 'everyone', app=app, default_limits=['${max} per ${seconds} second'],
        strategy='${strategy}', headers_enabled=${headers ? 'True' : 'False'}, storage_uri='memory://')

@app.route('/<path:path>')
def items(path): return {}
`);
