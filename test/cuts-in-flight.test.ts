import {
  GuestCommand,
  GuestFile,
  InstanceSnapshot,
  Network,
  NetworkAcl,
  NetworkForward,
  NetworkZone,
  NetworkZoneRecord,
  Profile,
  Project,
  type Stack,
  StoragePool,
  Volume,
  VolumeSnapshot,
} from "@lxdcdk/core";
import { expect, it } from "vitest";
import { ALL_CONSENT, type Define, expectSuccess } from "./support/deployer.js";
import type { FaultProxy, ProxiedRequest } from "./support/proxy.js";
import { usually } from "./support/servers.js";
import { container, watched } from "./support/shortcuts.js";

/** For a wider search, as in `CUTS_AFTER_MS=0,2,10,50`. */
const DELAYS_MS = (process.env.CUTS_AFTER_MS ?? "5").split(",").map(Number);
const DELETED = { removalPolicy: "delete" } as const;

/** A resource as one deploy declares it. `serial` tells it from those of other tests, and `value` changes in updates. */
interface Version {
  readonly stack: string;
  readonly name: string;
  readonly serial: number;
  readonly value: number;
}

interface Subject {
  declare(stack: Stack, version: Version): unknown;
  /** Declares what stays when the subject is deleted. */
  surroundings?(stack: Stack): unknown;
  /** Checks what a plan does not see: that the server has also done what it has on record. */
  check?(version: Version): Promise<unknown>;
  readonly keepsName?: true;
}

/** Names a request without the numbers in its path. A start, a stop or a command is the same in every step. */
function kindOf(step: string, { method, url, body }: ProxiedRequest): string {
  const path = url.replace(/^\/1\.0|\?.*|\d/g, "");
  return body?.action ?? (path.endsWith("/exec") ? "exec" : `${step}: ${method} ${path}`);
}

const originOf = (stack: Stack) => new Volume(stack, `${stack.node.id}-origin`, { pool: "default", ...DELETED });
const holderOf = (stack: Stack, running: boolean) => container(`${stack.node.id}-holder`, { running })(stack);

usually("incus").describeServers("a deploy that is killed with a request in flight", (server) => {
  const host = (...command: string[]) => server.sandbox.run(command);
  const poolFolder = (pool: string) => `${server.sandbox.dir}/server/storage-pools/${pool}`;
  const bridge = (stack: Stack, { name, serial, value }: Version) =>
    new Network(stack, "it", {
      name,
      config: { "ipv4.address": `10.${100 + value}.${serial}.1/24`, "ipv6.address": "none" },
    });

  const subjects: Record<string, Subject> = {
    instance: {
      declare: (stack, { name, value }) => container("it", { name, environment: { VALUE: value } })(stack),
      check: async ({ name, value }) =>
        expect(await server.sh(name, "cat /proc/1/environ")).toContain(`VALUE=${value}\0`),
    },
    file: {
      surroundings: (stack) => holderOf(stack, true),
      declare(stack, { name, value }) {
        const instance = holderOf(stack, true);
        const file = new GuestFile(instance, "it", { path: `/srv/${name}`, content: `${name} ${value}` });
        new GuestCommand(instance, "load", { command: ["cp", `/srv/${name}`, "/loaded"], triggers: [file] });
      },
      check: async ({ stack, name, value }) =>
        expect(await server.sh(`${stack}-holder`, "cat /loaded")).toBe(`${name} ${value}`),
    },
    // One subject, as the markers of both are on the ledger profile, which two deploys must not write at once.
    snapshots: {
      surroundings: (stack) => [originOf(stack), holderOf(stack, false)],
      declare(stack, { name, value }) {
        new VolumeSnapshot(stack, "data", { name, volume: originOf(stack), description: String(value), ...DELETED });
        new InstanceSnapshot(stack, "root", { name, instance: holderOf(stack, false), ...DELETED });
      },
      async check({ stack, name }) {
        await host("test", "-d", `${poolFolder("default")}/custom-snapshots/default_${stack}-origin/${name}`);
        await host("test", "-d", `${poolFolder("default")}/containers-snapshots/${stack}-holder/${name}`);
      },
    },
    bridge: {
      declare: bridge,
      async check({ name, serial, value }) {
        expect(await host("ip", "-o", "-4", "address", "show", "up", "dev", name)).toContain(
          `10.${100 + value}.${serial}.1/24`,
        );
        expect(await host("ps", "-eww", "-o", "args")).toContain(`--listen-address=10.${100 + value}.${serial}.1 `);
      },
    },
    pool: {
      declare: (stack, { name, value }) =>
        new StoragePool(stack, "it", { name, driver: "dir", config: { "user.value": value }, ...DELETED }),
      check: ({ name }) => host("test", "-d", `${poolFolder(name)}/custom`),
      keepsName: true,
    },
    project: {
      declare: (stack, { name, value }) => new Project(stack, "it", { name, config: { "limits.containers": value } }),
      check: ({ name }) => server.api("GET", `/1.0/profiles/default?project=${name}`),
    },
    profile: { declare: (stack, { name, value }) => new Profile(stack, "it", { name, limits: { cpu: value } }) },
    volume: {
      declare: (stack, { name, value }) =>
        new Volume(stack, "it", { name, pool: "default", config: { "user.value": value }, ...DELETED }),
      check: ({ name }) => host("test", "-d", `${poolFolder("default")}/custom/default_${name}`),
    },
    acl: {
      declare: (stack, { name, value }) =>
        new NetworkAcl(stack, "it", { name, ingress: [{ action: "allow", protocol: "tcp", destinationPort: value }] }),
    },
    forward: {
      declare: (stack, { serial, value }) =>
        new NetworkForward(stack, "it", {
          network: "lxdbr0",
          listenAddress: `203.0.113.${serial}`,
          targetAddress: `10.99.0.${value + 1}`,
        }),
      keepsName: true,
    },
    zone: {
      declare(stack, { name, value }) {
        const zone = new NetworkZone(stack, `${name}.example`, { nat: value > 1 });
        new NetworkZoneRecord(stack, "it", { zone, name, entries: [{ type: "A", value: `192.0.2.${value}` }] });
      },
      keepsName: true,
    },
  };

  /** The daemon goes on with some of the work that it was asked for. */
  async function outlastLostRequest(proxy: FaultProxy): Promise<void> {
    const answer = await proxy.lostAnswer;
    if (answer?.metadata?.class !== "task") return;
    // The cut may have made the operation fail.
    await server.api("GET", `${answer.operation}/wait`).catch(() => {});
  }

  let serials = 0;
  const cases = DELAYS_MS.flatMap((afterMs) => Object.keys(subjects).map((title) => [title, afterMs] as const));

  it.concurrent.for(cases)("is finished by the next: %s, cut after %i ms", async ([title, afterMs], test) => {
    const { declare, surroundings = () => {}, check, keepsName } = subjects[title]!;
    const stack = `cut${++serials}`;
    const [app, proxy] = await watched(server, stack, test);
    await app.deploy(surroundings);

    // Each round takes a new resource through its life, and cuts in each step one kind of write that was not cut before.
    const cuts: string[] = [];
    for (let mayHaveMore = true; mayHaveMore; ) {
      mayHaveMore = false;
      const serial = ++serials;
      const steps = {
        create: { stack, name: `one${serial}`, serial, value: 1 },
        update: { stack, name: `one${serial}`, serial, value: 2 },
        ...(!keepsName && { rename: { stack, name: `two${serial}`, serial, value: 2 } }),
        delete: undefined,
      };
      for (const [step, version] of Object.entries(steps)) {
        const define: Define = version ? (scope) => declare(scope, version) : surroundings;
        const isNew = (request: ProxiedRequest) => request.isWrite && !cuts.includes(kindOf(step, request));
        proxy.hook = (request) => {
          if (!isNew(request)) return undefined;
          cuts.push(kindOf(step, request));
          return { cut: "during", afterMs, stayDead: true };
        };
        try {
          const result = await app.attempt(define, { ...ALL_CONSENT, concurrency: 1 });
          if (proxy.dead) {
            proxy.reset();
            await outlastLostRequest(proxy);
            expectSuccess(await app.attempt(define, ALL_CONSENT));
            mayHaveMore ||= proxy.requests.some(isNew);
          } else expectSuccess(result);
          expect((await app.plan(define)).changes).toEqual([]);
          if (version) await check?.(version);
          else expect(await host("ip", "-o", "link")).not.toMatch(new RegExp(` (one|two)${serial}:`));
        } catch (cause) {
          throw new Error(`The step "${step}" is unfinished. The last cut was "${cuts.at(-1)}".`, { cause });
        }
      }
    }
    for (const step of ["create", "delete"]) expect(cuts).toContainEqual(expect.stringMatching(`^${step}: `));
  });
});
