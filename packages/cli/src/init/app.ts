import { renderYaml } from "../render/yaml.js";
import { COMPILER_OPTIONS, json, type Template } from "./template.js";

const main = (name: string): string => `import { App, Container, Output, Stack } from "lxdcdk";

// The name is recorded on the server, and keeps other apps from taking over this one's stacks.
const app = new App({ name: ${JSON.stringify(name)} });
const stack = new Stack(app, "hello");

const web = new Container(stack, "web", {
  // In \`lxdcdk sandbox\`, which has no route out, add \`--context image=busybox\`.
  image: app.node.tryGetContext("image") ?? "images:debian/12",
  limits: { cpu: 1, memory: "512MiB" },
});

new Output(stack, "address", { value: web.ipv4Address });

app.synth();
`;

const SNAPSHOT = `stacks:
  - name: hello
    outputs:
      address:
        value:
          $token: attribute
          attribute: ipv4Address
          path: hello/web
    resources:
      - kind: instance
        name: web
        options:
          image: images:debian/12
          running: true
        path: hello/web
        spec:
          config:
            limits.cpu: "1"
            limits.memory: 512MiB
          profiles:
            - default
          type: container
version: 1
`;

const TEST = `import { test } from "node:test";
import { synthFile } from "lxdcdk/testing";

// After a change that you mean, run: UPDATE_SNAPSHOTS=1 npm test
test("the app matches its snapshot", async () => {
  const app = await synthFile("main.ts");
  app.assertSnapshot("main.snapshot.yaml");
});
`;

export const appTemplate = (name: string): Template => ({
  groups: [
    { "main.ts": main(name), "main.snapshot.yaml": renderYaml({ name }) + SNAPSHOT },
    { "main.test.ts": TEST },
    { "tsconfig.json": json({ compilerOptions: { ...COMPILER_OPTIONS, module: "preserve", noEmit: true } }) },
    { ".gitignore": "node_modules/\nlxdcdk.out/\n" },
  ],
  packageJson: {
    private: true,
    scripts: {
      synth: "lxdcdk synth",
      diff: "lxdcdk diff",
      deploy: "lxdcdk deploy",
      typecheck: "tsc --noEmit",
      test: "tsx --test *.test.ts",
    },
  },
  framework: "dependencies",
  next: ["npm install", "npm test", "npx lxdcdk diff"],
});
