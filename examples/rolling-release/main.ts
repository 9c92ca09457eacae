// Three replicas behind HAProxy. Each release reaches one replica at a time, which the proxy drains first.
//
//   lxdcdk deploy --yes
//   lxdcdk deploy --yes --context greeting=Welcome    # a new config
//   lxdcdk deploy --yes --context image=busybox-2     # a new image
//   lxdcdk deploy --yes --context port=9090           # a bad version, which stops at the first replica
//
// No request fails meanwhile. The replicas need an image with busybox, and the proxy one of Debian.

import { App, Container, GuestCommand, GuestFile, HealthCheck, Output, Rollout, Stack } from "lxdcdk";

const app = new App();
const stack = new Stack(app, "shop");
const setting = (key: string, usual: string): string => app.node.tryGetContext(key) ?? usual;

const replicas = ["web1", "web2", "web3"].map((name) => {
  const web = new Container(stack, name, {
    image: setting("image", "busybox"),
    disposable: true,
    waitFor: { ipv4: true },
  });
  const service = new GuestFile(web, "service", {
    path: "/etc/rc.local",
    content: `
      killall -q httpd && sleep 1
      mkdir -p /srv/www && cp /etc/greeting /srv/www/index.html
      httpd -p ${setting("port", "8080")} -h /srv/www >/dev/null 2>&1
    `,
  });
  const greeting = new GuestFile(web, "greeting", { path: "/etc/greeting", content: setting("greeting", "Hello") });
  new GuestCommand(web, "restart", {
    command: ["sh", "/etc/rc.local"],
    triggers: [service, greeting],
    impact: "interrupt",
  });
  new HealthCheck(web, "up", {
    command: ["wget", "-qO-", "http://127.0.0.1:8080/"],
    timeout: 10,
    onFailure: ["netstat", "-ltn"],
  });
  return web;
});

const proxy = new Container(stack, "proxy", {
  image: setting("proxyImage", "images:debian/12"),
  waitFor: { ipv4: true },
});
new GuestCommand(proxy, "install", {
  command: [
    "sh",
    "-ec",
    "command -v haproxy && command -v socat || { apt-get update; apt-get install -y haproxy socat; }",
  ],
});
// With no retries, a request that reached a replica while it is down would fail.
const config = new GuestFile(proxy, "config", {
  path: "/etc/haproxy/haproxy.cfg",
  content: `global
  stats socket /run/haproxy/admin.sock level admin
  user haproxy
listen web
  bind :80
  mode http
  retries 0
  timeout connect 5s
  timeout client 30s
  timeout server 30s
${replicas.map((web) => `  server ${web.name} ${web.ipv4Address}:8080\n`).join("")}`,
});
new GuestCommand(proxy, "reload", {
  command: [
    "sh",
    "-ec",
    "systemctl is-system-running --wait || :; systemctl enable haproxy; systemctl reload-or-restart haproxy",
  ],
  triggers: [config],
  onFailure: ["journalctl", "--unit=haproxy", "--lines=20"],
});
new GuestFile(proxy, "set-state", {
  path: "/usr/local/bin/set-state",
  mode: "0755",
  content: `#!/bin/sh -e
ask() { echo "$1" | socat - /run/haproxy/admin.sock; }
sessions() { ask "show stat" | grep "^web,$1," | cut -d, -f5; }
[ -z "$(ask "set server web/$1 state $2")" ]
while [ "$2" = maint ] && [ "$(sessions "$1")" != 0 ]; do sleep 0.1; done
`,
});

new Rollout(stack, "web", {
  members: replicas,
  before: (web) => ({ instance: proxy, command: ["set-state", web.name, "maint"] }),
  after: (web) => ({ instance: proxy, command: ["set-state", web.name, "ready"] }),
});

new Output(stack, "url", { value: `http://${proxy.ipv4Address}/` });

app.synth();
