// Apps that install the packed lxdcdk with npm.
import { cpSync, existsSync, readFileSync, realpathSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { inject, vi } from "vitest";
import { type Workspace, workspaceIn } from "./package.js";
import { REPOSITORY } from "./repository.js";

/** npm links a folder, which spares it the long lists of versions that these tools have in the registry. */
export const tool = (name: string) => realpathSync(join(REPOSITORY, "node_modules", name));

export const CONSUMERS = [
  { from: "tarball", type: "module" },
  { from: "git", type: undefined },
] as const;

/** Makes an app for each of `CONSUMERS`, in the folder that its `from` names. */
export function installConsumers(workspace: Workspace): Promise<void> {
  return copyShared(
    workspace,
    CONSUMERS.map(({ from }) => from),
    makeConsumers,
  );
}

async function makeConsumers({ root, run, write, install, tarball }: Workspace): Promise<void> {
  const git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", "--git-dir=source"];
  await run(".", [...git, "init", "--bare"]);
  for (const command of [
    ["add", "--all", ":!node_modules"],
    ["commit", "-m", "Copy"],
  ]) {
    await run(".", [...git, `--work-tree=${inject("build").folder}`, ...command]);
  }
  const sources = { tarball, git: `git+${pathToFileURL(join(root, "source"))}` };
  await Promise.all(
    CONSUMERS.map(({ from, type }) => {
      write(from, {
        "package.json": { private: true, type },
        "tsconfig.json": { compilerOptions: { strict: true, module: "nodenext", types: ["node"] } },
        "main.ts": `import { App, Container, Stack } from "lxdcdk";
          const app = new App();
          new Container(new Stack(app, "${from}"), "from-${from}", { image: "busybox" });
          app.synth();`,
      });
      return install(from, sources[from], tool("@types/node"));
    }),
  );
}

const LIBRARY_APP = `import { App, Aspects, Checks, Stack } from "lxdcdk";
import { ReplicatedService, Tenant } from "lxdcdk-example-library";

const app = new App();
const stack = new Stack(app, "shop");
Aspects.of(app).add(Checks.noPrivilegedContainers(), Checks.limitsRequired());

new ReplicatedService(stack, "kv", {
  image: "busybox",
  subnet: app.node.tryGetContext("subnet") ?? "10.77.0.0/24",
  replicas: Number(app.node.tryGetContext("replicas") ?? 2),
  healthCheck: ["touch", "/srv/data/healthy"],
});
new Tenant(stack, "acme", { network: "lxdbr0", quota: { instances: 1, cpu: 2, memory: "1GiB" } });

app.synth();
`;

/** Makes an app in the folder "app" that uses the example library, which it packs and installs. */
export function installLibraryApp(workspace: Workspace): Promise<void> {
  return copyShared(workspace, ["app"], makeLibraryApp);
}

async function makeLibraryApp({ root, run, write, install, tarball }: Workspace): Promise<void> {
  write("app", { "package.json": { private: true }, "main.ts": LIBRARY_APP });
  await install("app", tarball, tool("typescript"), tool("@types/node"));
  // Below the app, its build finds the installed lxdcdk and compiler.
  cpSync(join(inject("build").folder, "examples/library"), join(root, "app/library"), { recursive: true });
  const [packed] = JSON.parse(await run("app/library", ["npm", "pack", "--json", "--pack-destination", root]));
  await install("app", join(root, packed.filename));
}

/** Copies folders into a workspace. The first test file of a run that asks for them makes them, and the others wait. */
async function copyShared(
  { root }: Workspace,
  folders: string[],
  make: (shared: Workspace) => Promise<void>,
): Promise<void> {
  const shared = workspaceIn(inject("build").root);
  const [claim, outcome] = [join(shared.root, `${make.name}.claim`), join(shared.root, `${make.name}.outcome`)];
  if (createsFile(claim)) {
    writeFileSync(`${outcome}.partial`, await make(shared).then(() => "", String));
    renameSync(`${outcome}.partial`, outcome);
  }
  await vi.waitUntil(() => existsSync(outcome), { timeout: 240_000, interval: 200 });
  const failure = readFileSync(outcome, "utf8");
  if (failure) throw new Error(failure);
  // npm's links are relative. They hold, because both roots are in the temporary folder.
  for (const folder of folders)
    cpSync(join(shared.root, folder), join(root, folder), { recursive: true, verbatimSymlinks: true });
}

function createsFile(file: string): boolean {
  try {
    writeFileSync(file, "", { flag: "wx" });
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "EEXIST") return false;
    throw error;
  }
}
