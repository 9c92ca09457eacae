import rootPackage from "../../../../package.json" with { type: "json" };
import { COMPILER_OPTIONS, json, type Template } from "./template.js";

const INDEX = `import { Construct } from "constructs";
import { Container, Volume } from "lxdcdk";

export interface StatefulContainerProps {
  /** The image to start from. */
  readonly image: string;
  /**
   * The pool that holds the data.
   * @default "default"
   */
  readonly pool?: string;
}

/** A container whose \`/srv\` outlives it. */
export class StatefulContainer extends Construct {
  readonly container: Container;

  constructor(scope: Construct, id: string, { image, pool = "default" }: StatefulContainerProps) {
    super(scope, id);
    const volume = new Volume(this, "data", { pool });
    this.container = new Container(this, "main", { image, mounts: { data: { volume, path: "/srv" } } });
  }
}
`;

const TEST = `import { test } from "node:test";
import { App, Stack } from "lxdcdk";
import { synth } from "lxdcdk/testing";
import { StatefulContainer } from "./index.js";

test("the container's data is on a volume that is kept", () => {
  const stack = new Stack(new App(), "test");
  new StatefulContainer(stack, "db", { image: "images:debian/12" });

  const app = synth(stack);
  const volume = app.assertHas({ kind: "volume", lifecycle: { removalPolicy: "retain" } });
  app.assertHas({ kind: "instance", spec: { devices: { data: { source: volume.name } } } });
});
`;

const compilerOptions = { ...COMPILER_OPTIONS, module: "nodenext", declaration: true, rootDir: "src", outDir: "dist" };

export const LIBRARY: Template = {
  groups: [
    { "src/index.ts": INDEX, "src/index.test.ts": TEST },
    { "tsconfig.json": json({ compilerOptions, include: ["src"] }) },
    { ".gitignore": "node_modules/\ndist/\n" },
  ],
  packageJson: {
    version: "0.1.0",
    // Jest's default mode loads only CommonJS, which an ES module can import too.
    type: "commonjs",
    types: "./dist/index.d.ts",
    exports: { ".": { types: "./dist/index.d.ts", default: "./dist/index.js" } },
    files: ["dist", "!dist/**/*.test.*"],
    scripts: { build: "tsc", prepack: "tsc", typecheck: "tsc --noEmit", test: "tsx --test src/*.test.ts" },
    // As peers, they are the app's own copies.
    peerDependencies: { ...rootPackage.peerDependencies, lxdcdk: `^${rootPackage.version}` },
  },
  framework: "devDependencies",
  next: ["npm install", "npm test", "npm pack"],
};
