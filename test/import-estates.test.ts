import fc from "fast-check";
import { expect, it, onTestFinished } from "vitest";
import { IS_INCUS_7 } from "./support/daemons.js";
import { expectToTypeCheck, importAndAdopt } from "./support/importing.js";
import { startServer, usually } from "./support/servers.js";

// More estates, or others: LXDCDK_IMPORT_ESTATES=30 LXDCDK_IMPORT_SEED=100 npx vitest run test/import-estates.test.ts
const FIRST_SEED = Number(process.env.LXDCDK_IMPORT_SEED ?? 1);
const SEEDS = Array.from({ length: Number(process.env.LXDCDK_IMPORT_ESTATES ?? 2) }, (_, index) => FIRST_SEED + index);

const SECRET = "correct-horse-battery";
const ODD_NAMES = [
  "data",
  "web",
  "class",
  "10",
  "my data",
  "données",
  "数据",
  `a\`b\${c}`,
  'q"\\',
  "*",
  "a%2Fb",
  "__proto__",
];
/** What is left of them on Incus 7. */
const STRICT_NAMES = ["data", "web", "class", "10", "données", "a#b{c}d", "q\\r", "a%2Fb", "constructor"];
const ODD_KEYS = ["note", "a b", "ü/ß", "x@y", "__proto__", "a.b-c"];
const DEVICE_NAMES = ["data", "0", "a.b", "x:y", "constructor", "__proto__"];
const PIECES = [
  ..."ab1 \n\t\"'`\\$#{},é数😀\u001b\u0085\u00a0\u2028\u202e\ufeff",
  "\r\n",
  `\${x}`,
  " \n",
  "true",
  "007",
  "*/",
];
const TEXT = fc.array(fc.constantFrom(...PIECES), { minLength: 1, maxLength: 12 }).map((pieces) => pieces.join(""));
const ON = ["true", "false", "1", "yes"];

type Choices = Record<string, readonly string[]>;

/** Commands for the server's own client, and the kind and name of each resource that they make. */
class Estate {
  readonly commands: string[][] = [];
  readonly made: string[] = [];
  private draws = 0;

  constructor(
    private readonly seed: number,
    private readonly isStrict: boolean,
  ) {
    const pools = [
      "default",
      ...this.some(["fast", "web", isStrict ? "p-ü1" : "p-ü"], 1).map((name) => this.pool(name)),
    ];
    const acls = this.some(["web", "office"], 2).map((name) => this.acl(name));
    const zones = this.some(["example.org"], 1).map((name) => this.zone(name));
    const bridges = this.some(["br.0", "web", "g_10"], 2).map((name, index) => this.bridge(name, index, acls, zones));
    for (const project of ["default", ...this.some(["shop", "web", isStrict ? "aé#b" : "é&b"], 1)]) {
      this.fill(project, pools, bridges);
    }
    this.set(["config", "set"], {
      "images.remote_cache_expiry": ["3"],
      "user.token": [SECRET],
      "user.motd": [this.draw(TEXT)],
    });
  }

  private draw<Value>(arbitrary: fc.Arbitrary<Value>): Value {
    return fc.sample(arbitrary, { seed: this.seed * 10_007 + this.draws++, numRuns: 1, unbiased: true })[0]!;
  }
  private one = <Item>(items: readonly Item[]): Item => this.draw(fc.constantFrom(...items));
  private some = <Item>(items: readonly Item[], most = items.length, least = 0): Item[] =>
    this.draw(fc.shuffledSubarray([...items], { minLength: least, maxLength: most }));

  /** Some of the keys, each with one of its values. */
  private keys(choices: Choices): string[] {
    return this.some(Object.entries(choices)).map(([key, values]) => `${key}=${this.one(values)}`);
  }

  private userKeys(): Choices {
    const odd = this.some(ODD_KEYS, 2).map((key) => [`user.${key}`, [this.draw(TEXT)]]);
    return { ...Object.fromEntries(odd), "user.api_token": [SECRET] };
  }

  private set(command: string[], choices: Choices): void {
    const keys = this.keys(choices);
    if (keys.length > 0) this.commands.push([...command, ...keys]);
  }

  private make(kind: string, name: string, command: string[], choices: Choices = {}): string {
    this.made.push(`${kind} ${name}`);
    this.commands.push([...command, ...this.keys(choices)]);
    return name;
  }

  private pool(name: string): string {
    const choices = { "volume.snapshots.expiry": ["1d"], "volume.size": ["10MiB"], ...this.userKeys() };
    return this.make("storage-pool", name, ["storage", "create", name, "dir"], choices);
  }

  private acl(name: string): string {
    this.make("network-acl", name, ["network", "acl", "create", name], this.userKeys());
    for (const direction of this.some(["ingress", "egress"])) {
      const [protocol, more] = this.one<[string, Choices]>([
        ["tcp", { destination_port: ["80", "80, 443", "1-9"], source_port: ["53"] }],
        ["icmp4", { icmp_type: ["0", "8"] }],
      ]);
      const keys = this.keys({ ...more, source: ["10.0.0.0/8", "10.0.0.1,10.0.0.2"], state: ["logged", "disabled"] });
      this.commands.push([
        "network",
        "acl",
        "rule",
        "add",
        name,
        direction,
        "action=allow",
        `protocol=${protocol}`,
        ...keys,
      ]);
    }
    return name;
  }

  private zone(name: string): string {
    const choices = {
      "dns.nameservers": ["a.org,b.org", "a.org, b.org"],
      "network.nat": ON,
      "peers.ns.address": ["192.0.2.9"],
    };
    this.make("network-zone", name, ["network", "zone", "create", name], choices);
    for (const record of this.some(["www", "*", "_a._tcp"], 2)) {
      this.make("network-zone-record", record, ["network", "zone", "record", "create", name, record], this.userKeys());
      const entry = this.one([
        ["A", "192.0.2.1"],
        ["TXT", '"v=1 `x`"', "--ttl", "60"],
      ]);
      this.commands.push(["network", "zone", "record", "entry", "add", name, record, ...entry]);
    }
    return name;
  }

  private bridge(name: string, index: number, acls: string[], zones: string[]): string {
    const subnet = `10.80.${index}`;
    const addresses = [`ipv4.address=${subnet}.1/24`, `ipv6.address=${this.one(["none", `fd42:${index}::1/64`])}`];
    this.make("network", name, ["network", "create", name, ...addresses], {
      ...{ "ipv4.nat": ON, "dns.domain": ["lab"], "bridge.mtu": ["1400"], ...this.userKeys() },
      "ipv4.dhcp.ranges": [`${subnet}.10-${subnet}.20`, `${subnet}.10-${subnet}.20, ${subnet}.30-${subnet}.40`],
      ...(acls.length > 0 && { "security.acls": [acls.join(","), acls.join(", ")] }),
      ...(zones.length > 0 && index === 0 && { "dns.zone.forward": zones }),
    });
    for (const address of this.some([`192.0.2.${index + 1}`])) {
      this.make("network-forward", address, ["network", "forward", "create", name, address], {
        target_address: [`${subnet}.2`],
      });
      const ports = this.one([
        ["tcp", "80", `${subnet}.3`, "8080"],
        ["udp", "53,60-62", `${subnet}.4`],
      ]);
      this.commands.push(["network", "forward", "port", "add", name, address, ...ports]);
    }
    return name;
  }

  private fill(project: string, pools: string[], freeBridges: string[]): void {
    const scope = ["--project", project];
    const asFlags = (keys: string[]) => keys.flatMap((key) => ["-c", key]);
    if (project !== "default") {
      const keys = this.keys({ "limits.instances": ["5"], "features.storage.volumes": ["true"], ...this.userKeys() });
      this.make("project", project, ["project", "create", project, "-c", "features.images=false", ...asFlags(keys)]);
    }
    const volumes = this.some(this.isStrict ? STRICT_NAMES : ODD_NAMES, 2).map((name) => {
      const pool = this.one(pools);
      const choices = { size: ["10MiB", "20MB"], "snapshots.expiry": ["1d", "2w"], ...this.userKeys() };
      return { pool, name: this.make("volume", name, [...scope, "storage", "volume", "create", pool, name], choices) };
    });
    const settings = (): Choices => ({
      ...{ "limits.cpu": ["1", "0-0"], "limits.memory": ["256MiB", "50%"], "limits.processes": ["500", "+500"] },
      ...{
        "security.nesting": ON,
        "security.privileged": ON,
        "boot.autostart.priority": ["1", "10"],
        ...this.userKeys(),
      },
      "environment.DB_PASSWORD": [SECRET],
      "environment.DB_URL": [`postgres://app:${SECRET}@db/shop`, "postgres://db/shop"],
      [`environment.${this.one(["LANG", "toString", "__proto__"])}`]: ["C.UTF-8", "8080"],
      "user.user-data": [`#!/bin/sh\n${this.draw(TEXT)}\n`, `#cloud-config\r\n\r\npassword:  "${SECRET}"  # old \r\n`],
    });
    let serial = 0;
    const addDevices = (command: string[], owner: string): void => {
      for (const name of this.some(this.isStrict ? DEVICE_NAMES.slice(0, -1) : DEVICE_NAMES, 2)) {
        const path = `path=/mnt/${++serial}`;
        // An instance cannot have two NICs on one bridge, so each bridge is drawn once.
        const bridge = this.one([true, false]) ? freeBridges.pop() : undefined;
        const attached = this.one([[`network=${bridge}`], ["nictype=bridged", `parent=${bridge}`, "mtu=1300"]]);
        const other = this.one([
          ["nic", "nictype=macvlan", "parent=lxdbr0", ...this.keys({ name: [`net${serial}`], "boot.priority": ["1"] })],
          ["disk", "source=/usr/share/misc", path, ...this.keys({ readonly: ON })],
          ...volumes.map(({ pool, name }) => ["disk", `pool=${pool}`, `source=${name}`, path]),
          ["proxy", `listen=tcp:127.0.0.1:${8000 + serial}`, "connect=tcp:127.0.0.1:80", "bind=container"],
          ["unix-char", "source=/dev/null", `path=/dev/n${serial}`, ...this.keys({ mode: ["0660"], uid: ["0", "33"] })],
          ["none"],
        ]);
        const device = bridge ? ["nic", ...attached] : other;
        this.commands.push([...scope, ...command, "device", "add", owner, name, ...device]);
      }
    };
    const profiles = this.some(this.isStrict ? STRICT_NAMES : ODD_NAMES, 2).map((name) => {
      this.make("profile", name, [...scope, "profile", "create", name]);
      this.set([...scope, "profile", "set", name], settings());
      addDevices(["profile"], name);
      return name;
    });
    for (const name of this.some(["web", "class", "db-1", "data"], 2, 1)) {
      const chosen = this.some(["default", ...profiles]);
      const layers = chosen.length > 0 ? chosen.flatMap((profile) => ["-p", profile]) : ["--no-profiles"];
      const hasRoot = project === "default" && chosen.includes("default") && this.one([true, false]);
      const image = this.one(["busybox", "busybox", "--empty"]);
      const flags = [...layers, ...(hasRoot ? [] : ["-s", this.one(pools)]), ...asFlags(this.keys(settings()))];
      this.make("instance", name, [...scope, "init", image, name, ...flags]);
      // Random devices need not work together, so only instances without any are started.
      if (image === "busybox" && profiles.every((profile) => !chosen.includes(profile))) {
        this.commands.push([...scope, "start", name]);
      } else addDevices(["config"], name);
    }
  }
}

usually("lxd").describeFlavors("importing random estates", (flavor) => {
  it.each(SEEDS)("declares all of estate %i, and adopts it by writing markers alone", async (seed) => {
    const server = await startServer({ server: flavor });
    onTestFinished(() => server.sandbox.stop());
    const { commands, made } = new Estate(seed, flavor === "incus" && IS_INCUS_7);
    for (const command of commands) await server.cli(...command);

    const { source, resources } = await importAndAdopt(server, { secret: SECRET });
    expect(resources.map(({ kind, name }) => `${kind} ${name}`)).toEqual(expect.arrayContaining(made));
    expect(source).not.toMatch(new RegExp(`${SECRET}|volatile\\.|"image\\.|/storage-pools/`));
    await expectToTypeCheck(source);
  });
});
