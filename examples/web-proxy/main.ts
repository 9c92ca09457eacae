// Two web services behind a reverse proxy whose config is made from their addresses.
//
//   lxdcdk sandbox -- lxdcdk deploy --yes
//
// Change a route and deploy again: the plan shows the changed line, and the proxy reloads without a restart.

import { App, Container, GuestCommand, GuestFile, Output, Stack } from "lxdcdk";

// The sandbox's image has no nginx, so a script stands in for it.
const PROXY = String.raw`#!/bin/sh
case $1 in
reload)
  cp /etc/routes /run/routes.new && mv /run/routes.new /run/routes && date >>/var/reloads.log ;;
serve)
  read -r method path version
  while read -r header && echo "$header" | grep -q :; do :; done
  while read -r prefix backend; do
    [ "$prefix" = "$path" ] || continue
    printf '%s / HTTP/1.0\r\n\r\n' "$method" | nc "$backend" 8080
    exit
  done </run/routes
  printf 'HTTP/1.0 404 Not Found\r\n\r\n' ;;
esac
`;

const app = new App();
const stack = new Stack(app, "web");

/** Runs a server now, and at every boot. */
function startService(container: Container, program: string, options: string): void {
  const script = new GuestFile(container, "boot-script", {
    path: "/etc/rc.local",
    content: `killall -q ${program}\nsetsid ${program} ${options} >/dev/null 2>&1 &\n`,
  });
  new GuestCommand(container, "start", { command: ["sh", "/etc/rc.local"], triggers: [script] });
}

function backend(name: string): Container {
  const container = new Container(stack, name, { image: "busybox" });
  new GuestFile(container, "page", { path: "/srv/www/index.html", content: `<h1>Welcome to the ${name}</h1>\n` });
  startService(container, "httpd", "-f -p 8080 -h /srv/www");
  return container;
}

const routes = { "/shop/": backend("shop"), "/blog/": backend("blog") };

const proxy = new Container(stack, "proxy", { image: "busybox" });
new GuestFile(proxy, "program", { path: "/sbin/proxy", content: PROXY, mode: "0755" });
const config = new GuestFile(proxy, "routes", {
  path: "/etc/routes",
  content: Object.entries(routes)
    .map(([path, container]) => `${path} ${container.ipv4Address}\n`)
    .join(""),
});
new GuestCommand(proxy, "reload", { command: ["proxy", "reload"], triggers: [config] });
startService(proxy, "nc", "-ll -p 80 -e /sbin/proxy serve");

new Output(stack, "url", { value: `http://${proxy.ipv4Address}` });

app.synth();
