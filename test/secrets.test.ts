import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { parse } from "yaml";
import { useCli } from "./support/cli.js";
import { startProxy } from "./support/proxy.js";
import { usually } from "./support/servers.js";

const cli = useCli();

const appWith = (password: string, key: string, then = "true") => `
import { App, CloudInit, Container, GuestCommand, GuestFile, Output, Quote, Secret, Stack } from "lxdcdk";
const app = new App();
const stack = new Stack(app, "vault");
const [password, key] = [${password}, ${key}];
const db = new Container(stack, "db", { image: "busybox", environment: { PASSWORD: password } });
new CloudInit(db, "init", { userData: \`#cloud-config\\nwrite_files:\\n  - path: /p\\n    content: \${password}\\n\` });
const env = new GuestFile(db, "env", { path: "/etc/env", content: \`QUOTED=\${Quote.shell(password)}\\n\` });
new GuestFile(db, "key", { path: "/etc/key", content: key });
new GuestCommand(db, "use", {
  command: ["sh", "-c", 'printf %s "$GIVEN" >/given; echo "got $GIVEN"; cat /etc/key /etc/env; ${then}'],
  environment: { GIVEN: password },
  triggers: [env],
});
new Output(stack, "url", { value: \`db://\${password}@db\` });
new Output(stack, "indirect", { value: db.configValue("environment.PASSWORD") });
new Output(stack, "config", { value: db.mergedConfig });
app.synth();
`;
const SECRETS = ['Secret.fromEnv("DB_PASSWORD")', 'Secret.fromFile("key.pem")'] as const;

usually("lxd").describeServers("secrets", (server) => {
  it("arrive exactly, are rotated and dropped, and appear in no manifest, plan, log, error or marker", async () => {
    const proxy = await startProxy(server.sandbox);
    onTestFinished(() => proxy.close());
    const app = cli.folder({ "main.ts": appWith(...SECRETS) }, proxy.env);
    const run = async (expected: number, ...args: string[]): Promise<string> => {
      const { code, stdout, stderr } = await app.run(...args);
      expect(code, stdout + stderr).toBe(expected);
      const written = readdirSync(join(app.dir, "lxdcdk.out"), { recursive: true, withFileTypes: true })
        .filter((entry) => entry.isFile())
        .map((entry) => readFileSync(join(entry.parentPath, entry.name), "utf8"));
      const markers = proxy.writes
        .flatMap(({ body }) => Object.entries(body?.config ?? {}))
        .filter(([key]) => key.startsWith("user.lxdcdk"));
      expect([stdout, stderr, ...written, ...markers].join("\n")).not.toMatch(/canary/i);
      return stdout + stderr;
    };
    const rotate = (version: string) => {
      app.env.DB_PASSWORD = `canary-${version}: 'é" #$(canary) \\`;
      app.write("key.pem", `canary-${version}-first-line\ncanary-${version}-second-line`);
    };
    const expectArrived = async () => {
      const password = app.env.DB_PASSWORD;
      const seen = await server.sh(
        "db",
        `. /etc/env; printf '%s\n' "$QUOTED" "$PASSWORD" "$(cat /given)"; cat /etc/key`,
      );
      expect(seen).toBe([password, password, password, app.read("key.pem")].join("\n"));
      const { config } = await server.api("GET", "/1.0/instances/db");
      expect(parse(config["cloud-init.user-data"], { version: "1.1" }).write_files[0].content).toBe(password);
    };

    rotate("old");
    expect(await run(0, "deploy", "--yes")).toContain("got ");
    await expectArrived();
    expect(await server.sh("db", "stat -c %a /etc/env")).toBe("600");
    await run(0, "outputs", "--json");
    expect((await app.run("outputs", "--raw", "url", "--show-sensitive")).stdout).toBe(
      `db://${app.env.DB_PASSWORD}@db`,
    );

    delete app.env.DB_PASSWORD;
    app.write("key.pem", "canary-unsent");
    proxy.reset();
    expect(await run(0, "diff")).toContain("not compared");
    expect(await run(1, "deploy", "--yes")).toContain("DB_PASSWORD");
    expect(proxy.writes).toEqual([]);

    rotate("new");
    const { changes } = JSON.parse((await app.run("diff", "--json")).stdout);
    const hidden = changes.flatMap(({ path, fields }: any) =>
      fields.map((field: any) => [path, field.path.at(-1), field.secret, field.before, field.after]),
    );
    expect(hidden.sort()).toEqual([
      ["vault/db", "cloud-init.user-data", true, null, null],
      ["vault/db", "environment.PASSWORD", true, null, null],
      ["vault/db/env", "content", true, null, null],
      ["vault/db/key", "content", true, null, null],
    ]);
    await run(0, "diff", "--show-masked", "--out", "lxdcdk.out/plan.json");
    app.write("main.ts", appWith(...SECRETS, "exit 9"));
    expect(await run(1, "deploy", "--yes", "--debug")).toContain("exited with 9");
    await expectArrived();
    await run(0, "explain", "db");

    // The old values are still on the server, and nothing on this machine knows them.
    delete app.env.DB_PASSWORD;
    app.write("main.ts", appWith('"public"', '"public"'));
    expect(await run(0, "deploy", "--yes")).toContain("(secret)");
    expect(await server.sh("db", "cat /etc/key /given")).toBe("publicpublic");
    await run(0, "diff", "--exit-code");
  });
});
