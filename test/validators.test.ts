// Holds the plan's checks to the servers' own validators.
import {
  Container,
  LxdcdkError,
  Network,
  NetworkAcl,
  NetworkForward,
  NetworkZone,
  NetworkZoneRecord,
  Profile,
  Project,
  ServerConfig,
  type Stack,
  StoragePool,
  Volume,
} from "@lxdcdk/core";
import fc from "fast-check";
import { expect, it } from "vitest";
import { Deployer } from "./support/deployer.js";
import { describeServers } from "./support/servers.js";
import { CASES, type Case } from "./validators/cases.js";

const RUNS = Number(process.env.VALIDATOR_RUNS ?? (process.env.LXDCDK_TEST_ALL ? 1000 : 100));
const SEED = Number(process.env.VALIDATOR_SEED ?? 1);

const URLS: Record<string, string> = {
  instance: "/1.0/instances/check",
  profile: "/1.0/profiles/check",
  network: "/1.0/networks/check1",
  project: "/1.0/projects/check",
  volume: "/1.0/storage-pools/default/volumes/custom/check",
  pool: "/1.0/storage-pools/check",
  server: "/1.0",
  zone: "/1.0/network-zones/check.example",
  record: "/1.0/network-zones/check.example/records/www",
  forward: "/1.0/networks/check0/forwards/10.82.0.1",
  acl: "/1.0/network-acls/check",
};

/** One resource of each kind that has keys, with the case's config or device on one of them. */
const estate =
  ({ subject, config, device }: Case) =>
  (stack: Stack) => {
    const of = (id: string) => (id === subject ? { config, ...(device && { devices: { extra: device as any } }) } : {});
    const network = new Network(stack, "check0", {
      ipv4: { address: "10.81.0.1/24" },
      ipv6: { address: "fd42:81::1/64" },
    });
    const zone = new NetworkZone(stack, "zone", { name: "check.example", ...of("zone") });
    const addresses = { "ipv4.address": "10.83.0.1/24", "ipv6.address": "fd42:83::1/64" };
    new Network(stack, "network", { name: "check1", config: { ...addresses, ...of("network").config } });
    new Volume(stack, "check-data", { pool: "default" });
    new Container(stack, "instance", { name: "check", image: "busybox", running: false, ...of("instance") });
    new Profile(stack, "profile", { name: "check", ...of("profile") });
    new Project(stack, "project", { name: "check", ...of("project") });
    new Volume(stack, "volume", { name: "check", pool: "default", ...of("volume") });
    new StoragePool(stack, "pool", { name: "check", driver: "dir", ...of("pool") });
    new ServerConfig(stack, "server", { config: { "user.check": "1", ...of("server").config } });
    new NetworkZoneRecord(stack, "record", {
      zone,
      name: "www",
      entries: [{ type: "TXT", value: "a" }],
      ...of("record"),
    });
    new NetworkForward(stack, "forward", { network, listenAddress: "10.82.0.1", ...of("forward") });
    new NetworkAcl(stack, "acl", { name: "check", ...of("acl") });
  };

describeServers("the plan's checks", (server) => {
  /** Sends the case past lxdcdk, and takes it back. Returns the server's refusal, of the write or of `use`. */
  async function ask({ subject, config, device }: Case, use?: () => Promise<unknown>): Promise<string | undefined> {
    const url = URLS[subject]!;
    const original = await server.api("GET", url);
    const changed = {
      ...original,
      config: { ...original.config, ...config },
      ...(device && { devices: { ...original.devices, extra: device } }),
    };
    const refusal = await server
      .api("PUT", url, changed)
      .then(use)
      .then(
        () => undefined,
        (error: Error) => error.message,
      );
    const volatile = Object.entries((await server.api("GET", url)).config).filter(([key]) =>
      key.startsWith("volatile."),
    );
    await server.api("PUT", url, { ...original, config: { ...original.config, ...Object.fromEntries(volatile) } });
    return refusal;
  }

  /** A server stores some values with which it then cannot start the instance. It has not accepted those. */
  async function canStartWith(each: Case): Promise<boolean> {
    if (each.subject !== "instance" && each.subject !== "profile") return true;
    const power = (action: string) => server.api("PUT", `${URLS.instance}/state`, { action, force: true });
    return (await ask({ ...each, subject: "instance" }, () => power("start").then(() => power("stop")))) === undefined;
  }

  it("never refuse what the server accepts, and when strict catch 95% of what it refuses", {
    timeout: 1_800_000,
  }, async () => {
    const app = new Deployer({ env: server.sandbox.env }, "check");
    const refusalOf = (each: Case, strict: boolean, replace?: string[]): Promise<string | undefined> =>
      (async () => void (await app.plan(estate(each), { strict, replace })))().catch((error: unknown) => {
        if (!LxdcdkError.is(error)) throw error;
        return error.message;
      });
    await app.deploy(estate({ subject: "" }));

    const [wronglyRefused, missed, doubted]: string[][] = [[], [], []];
    let refused = 0;
    for (const each of fc.sample(CASES, { seed: SEED, numRuns: RUNS, unbiased: true })) {
      const theirs = await ask(each);
      const whenStrict = await refusalOf(each, true);
      // The server takes and ignores a new value for a key that is used only at creation, so that is planned as one.
      const replace = whenStrict?.includes("can be set only when") ? [`check/${each.subject}`] : undefined;
      const ours =
        theirs === undefined && whenStrict !== undefined ? await refusalOf(each, false, replace) : whenStrict;
      if (whenStrict !== undefined && ours === undefined) doubted!.push(`${JSON.stringify(each)} ${whenStrict}`);
      if (theirs !== undefined) refused++;
      if (theirs === undefined && ours !== undefined && (await canStartWith(each)))
        wronglyRefused!.push(`${JSON.stringify(each)} ${ours}`);
      if (theirs !== undefined && ours === undefined) missed!.push(`${JSON.stringify(each)} ${theirs}`);
    }
    const share = 1 - missed!.length / refused;
    const { environment } = await server.api("GET", "/1.0");
    const figures = `${server.flavor} ${environment.server_version}: it refused ${refused} of ${RUNS}, and the plan caught ${(share * 100).toFixed(1)}%`;
    if (process.env.VALIDATOR_RUNS)
      process.stderr.write(
        [
          figures,
          "Accepted, with a warning:",
          ...doubted!,
          "Missed:",
          ...missed!,
          "Wrongly refused:",
          ...wronglyRefused!,
          "",
        ].join("\n"),
      );
    expect(wronglyRefused).toEqual([]);
    expect(Math.min(refused, RUNS - refused)).toBeGreaterThan(RUNS / 10);
    expect(share, [figures, ...missed!].join("\n")).toBeGreaterThanOrEqual(0.95);
  });
});
