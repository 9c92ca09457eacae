import { beforeAll, expect, it } from "vitest";
import { importDebianWithPackages } from "./rigs/debian-guest.js";
import { installLibraryApp } from "./support/consumers.js";
import { usePackage } from "./support/package.js";
import { describeOneServer, describeSlow } from "./support/servers.js";
import { underTraffic } from "./support/traffic.js";

const packed = usePackage();
const lxdcdk = (env: object, ...args: string[]) => packed.run("app", ["node_modules/.bin/lxdcdk", ...args], env);

beforeAll(() => installLibraryApp(packed));

describeOneServer("incus", "an app with the packed library", (server) => {
  const deploy = async (...args: string[]) => {
    await lxdcdk(server.sandbox.env, "deploy", "--yes", ...args);
    expect(await lxdcdk(server.sandbox.env, "diff", ...args)).toContain("No changes.");
  };
  beforeAll(() => deploy());

  it("has healthy replicas that reach each other", async () => {
    const script =
      'ls /srv/data; for peer in $(echo "$PEERS" | tr , " "); do ping -c 1 $peer >/dev/null && echo $peer; done';
    expect(await server.sh("kv-node2", script)).toBe("healthy\n10.77.0.11\n10.77.0.12");
  });

  it("keeps the data of a replica that goes", async () => {
    await deploy("--context", "replicas=1", "--allow-data-loss", "shop/kv/node2");
    expect(await server.api("GET", "/1.0/instances")).toEqual(["/1.0/instances/kv-node1"]);
    expect((await server.api("GET", "/1.0/storage-pools/default/volumes/custom/kv-data2")).used_by ?? []).toEqual([]);
  });

  it("has a tenant who can launch at once, up to the quota", async () => {
    await server.cli("launch", "busybox", "first", "--project", "acme");
    const { status, expanded_config } = await server.api("GET", "/1.0/instances/first?project=acme");
    expect([status, expanded_config["limits.memory"]]).toEqual(["Running", "256MiB"]);
    await expect(server.cli("launch", "busybox", "second", "--project", "acme")).rejects.toThrow(/maximum number/);
  });
});

const SHOP = `import { App, Aspects, Instance, Lifecycle, Secret, Stack, Volume } from "lxdcdk";
import { Postgres, WebService } from "lxdcdk-example-library";

const app = new App();
const stack = new Stack(app, "shop");
const guest = { image: "debian", profiles: ["default", "apt"] };
const password = Secret.fromEnv("DB_PASSWORD");

const db = new Postgres(stack, "db", { ...guest, nics: { eth0: { network: "lxdbr0", ipv4Address: "10.99.0.50" } } });
db.addDatabase("shop", { owner: db.addRole("shop", { password }) });
db.addRole("o'brien; --", { password });
const web = new WebService(stack, "web", {
  ...guest,
  subnet: "10.78.0.0/24",
  source: "site",
  command: ["python3", "-m", "http.server", "8080"],
  environment: { PGHOST: db.host, PGPASSWORD: password },
});
// more
app.synth();
`;

describeSlow("incus", "PostgreSQL and a web service from the packed library", (server) => {
  let [main, password] = [SHOP, "canary 'one'"];
  const run = (...args: string[]) =>
    lxdcdk({ ...server.sandbox.env, DB_PASSWORD: password }, ...args, "--app", "shop.ts");
  const deploy = async (...args: string[]) => {
    packed.write("app", { "shop.ts": main });
    const printed = await run("deploy", "--yes", ...args);
    expect(await run("diff")).toContain("No changes.");
    expect(printed).not.toContain("canary");
    return printed;
  };
  const psql = (instance: string, sql: string) =>
    server.sh(instance, `cd /; runuser -u postgres -- psql -qAt -d shop <<'END'\n${sql}\nEND`);
  const get = (url: string) =>
    server.sandbox.run([
      process.execPath,
      "-e",
      "fetch(process.argv[1]).then((it) => it.text()).then((it) => process.stdout.write(it))",
      url,
    ]);

  it("is deployed, put right, customised, released, renamed and rebuilt with its data", {
    timeout: 900_000,
  }, async () => {
    await importDebianWithPackages(server);
    packed.write("app/site", { "index.html": "one" });
    await deploy();
    await psql("db-server", "CREATE TABLE orders AS SELECT 42 AS id");
    expect(await get("http://10.78.0.10/")).toBe("one");
    await expect(get("http://10.78.0.11:8080/")).rejects.toThrow(/refused|unreachable/i);

    await psql("db-server", `DROP ROLE "o'brien; --"`);
    await server.sh("web-app2", "systemctl stop app");
    const repair = await deploy();
    expect(repair).toMatch(/role:o'brien; --.*\n +\+ value +"?can log in.*\[drift\]/);
    expect(repair).toMatch(/web-app2\/service:app.*\n +~ value +enabled → "?enabled running.*\[drift\]/);
    await server.sh("db-server", "systemctl stop postgresql@15-main");
    expect(await deploy()).toContain("Its read exits with 2");

    [password, main] = [
      "canary two",
      main.replace(
        "// more",
        `Lifecycle.of(db.data).protect();
        db.container.addMount("logs", { volume: new Volume(stack, "logs", { pool: "default" }), path: "/mnt/logs" });
        web.firewall.addIngress({ action: "allow", protocol: "tcp", destinationPort: 8080 });
        Aspects.of(stack).add({ visit: (it) => void (Instance.is(it) && it.setDefault("limits.memory", "512MiB")) });`,
      ),
    ];
    packed.write("app/site", { "index.html": "two" });
    const counts = await underTraffic(server.sandbox, "http://10.78.0.10/", async () => {
      expect(await deploy()).toMatch(/cannot log in.*Rollout shop\/web\/rollout/s);
    });
    expect([Object.keys(counts).sort(), await get("http://10.78.0.11:8080/")]).toEqual([["one", "two"], "two"]);

    main = main.replace('"db"', '"store"').replace("app.synth", 'Lifecycle.of(db).movedFrom("shop/db"); $&');
    expect(await deploy("--restart", "shop/store/**")).not.toMatch(/to (create|delete)/);
    await deploy("--replace", "shop/store/server", "--allow-data-loss", "shop/store/server");
    expect(await psql("store-server", "SELECT id FROM orders")).toBe("42");
  });
});
