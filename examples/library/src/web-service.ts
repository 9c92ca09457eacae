import { Construct } from "constructs";
import {
  Container,
  GuestDirectory,
  GuestFile,
  GuestPackage,
  GuestService,
  GuestUser,
  HealthCheck,
  type InstanceSettings,
  Network,
  NetworkAcl,
  Quote,
  type Ref,
  Rollout,
} from "lxdcdk";
import { prefixOf, replicaAddresses } from "./subnet.js";

export interface WebServiceProps extends Pick<InstanceSettings, "limits"> {
  /** An image of Debian or Ubuntu. Changing it rebuilds the replicas one at a time. */
  readonly image: string;
  /** The `/24` of the service's own network. The proxy gets `.10`, and the replicas `.11`, `.12` and so on. */
  readonly subnet: string;
  /** A folder on this machine, which is copied to `/srv/app`. */
  readonly source: string | URL;
  /** The program and its arguments. It runs in `/srv/app` as the user `app`, and must listen on the port in `$PORT`. */
  readonly command: readonly string[];
  /**
   * The packages that the program needs.
   * @default none
   */
  readonly packages?: readonly string[];
  /**
   * The program's variables. They may hold secrets, which are kept in a file that only `app` can read.
   * @default none
   */
  readonly environment?: Readonly<Record<string, string>>;
  /**
   * The path that answers once a replica is ready.
   * @default "/"
   */
  readonly healthPath?: string;
  /**
   * How many replicas there are.
   * @default 2
   */
  readonly replicas?: number;
  /**
   * The addresses and subnets that may reach the proxy's port 80.
   * @default anywhere
   */
  readonly allowFrom?: readonly string[];
  /**
   * The profiles of the proxy and the replicas.
   * @default ["default"]
   */
  readonly profiles?: readonly Ref<"profile">[];
}

const PORT = 8080;

const UNIT = `[Unit]
After=network.target

[Service]
User=app
WorkingDirectory=/srv/app
ExecStart=/usr/local/bin/start-app
Restart=on-failure

[Install]
WantedBy=multi-user.target
`;

const SET_STATE = `#!/bin/sh -e
ask() { echo "$1" | socat - /run/haproxy/admin.sock; }
sessions() { ask "show stat" | grep "^web,$1," | cut -d, -f5; }
[ -z "$(ask "set server web/$1 state $2")" ]
while [ "$2" = maint ] && [ "$(sessions "$1")" != 0 ]; do sleep 0.1; done
`;

/**
 * A program in several containers behind HAProxy. A release reaches one replica at a time, which the proxy drains first.
 * From outside its network, only the proxy's port 80 can be reached.
 */
export class WebService extends Construct {
  readonly network: Network;
  /** The firewall of the network. `addIngress` opens it further. */
  readonly firewall: NetworkAcl;
  readonly proxy: Container;
  readonly replicas: readonly Container[];
  /** Where it answers, which is known at synthesis. */
  readonly url: string;

  constructor(
    scope: Construct,
    id: string,
    private readonly props: WebServiceProps,
  ) {
    super(scope, id);
    const prefix = prefixOf(this, props.subnet);
    const address = `${prefix}.10`;
    this.url = `http://${address}/`;
    this.firewall = new NetworkAcl(this, "firewall", {
      ingress: [
        { action: "allow", protocol: "tcp", source: props.allowFrom, destination: address, destinationPort: 80 },
      ],
      egress: [{ action: "allow" }],
    });
    this.network = new Network(this, "net", {
      ipv4: { address: `${prefix}.1/24`, nat: true },
      ipv6: "none",
      acls: [this.firewall],
    });
    this.replicas = replicaAddresses(this, prefix, props.replicas ?? 2).map((at, index) =>
      this.addReplica(`app${index + 1}`, at),
    );
    this.proxy = this.addProxy(address);
    const setState = (state: string) => (replica: Container) => ({
      instance: this.proxy,
      command: ["set-state", replica.node.id, state],
    });
    new Rollout(this, "rollout", { members: this.replicas, before: setState("maint"), after: setState("ready") });
  }

  private addContainer(id: string, ipv4Address: string): Container {
    const { image, profiles, limits } = this.props;
    const nics = { eth0: { network: this.network, name: "eth0", ipv4Address } };
    return new Container(this, id, { image, profiles, limits, nics, disposable: true, waitFor: { ipv4: true } });
  }

  private addReplica(id: string, address: string): Container {
    const { source, command, packages = [], environment, healthPath = "/" } = this.props;
    const replica = this.addContainer(id, address);
    for (const name of new Set(["curl", ...packages])) new GuestPackage(replica, `package-${name}`, { name });
    new GuestUser(replica, "user", { name: "app", system: true, shell: "/usr/sbin/nologin" });
    const code = new GuestDirectory(replica, "code", { path: "/srv/app", source });
    const exports = Object.entries({ ...environment, PORT: `${PORT}` }).map(
      ([name, value]) => `export ${Quote.shell(name)}=${Quote.shell(value)}\n`,
    );
    const start = new GuestFile(replica, "start", {
      path: "/usr/local/bin/start-app",
      content: `#!/bin/sh\n${exports.join("")}exec ${command.map(Quote.shell).join(" ")}\n`,
      group: "app",
      mode: "0750",
    });
    const unit = new GuestFile(replica, "unit", { path: "/etc/systemd/system/app.service", content: UNIT });
    new GuestService(replica, "service", { name: "app", triggers: [code, start, unit] });
    new HealthCheck(replica, "up", {
      command: ["curl", "--fail", "--silent", "--show-error", `http://127.0.0.1:${PORT}${healthPath}`],
      onFailure: ["journalctl", "--no-pager", "--unit=app", "--lines=20"],
    });
    return replica;
  }

  private addProxy(address: string): Container {
    const proxy = this.addContainer("proxy", address);
    for (const name of ["haproxy", "socat"]) new GuestPackage(proxy, `package-${name}`, { name });
    const config = new GuestFile(proxy, "config", {
      path: "/etc/haproxy/haproxy.cfg",
      content: `global
  stats socket /run/haproxy/admin.sock level admin
  user haproxy
listen web
  bind :80
  mode http
  option redispatch
  timeout connect 5s
  timeout client 30s
  timeout server 30s
${this.replicas.map(({ node, ipv4Address }) => `  server ${node.id} ${ipv4Address}:${PORT}\n`).join("")}`,
    });
    new GuestFile(proxy, "set-state", { path: "/usr/local/bin/set-state", content: SET_STATE, mode: "0755" });
    new GuestService(proxy, "service", { name: "haproxy", triggers: [config], reload: true });
    return proxy;
  }
}
