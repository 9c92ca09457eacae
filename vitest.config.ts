import { availableParallelism } from "node:os";
import { basename } from "node:path";
import { defineConfig, type TestProjectInlineConfiguration } from "vitest/config";
import { BaseSequencer, type TestSpecification } from "vitest/node";

const packages = `${import.meta.dirname}/packages`;
const OFFLINE = "test/*-offline.test.ts";
const WITH_BUILD = {
  // These workers mostly pass requests on, where the optimizing compiler costs more time than it saves.
  execArgv: ["--no-opt"],
  globalSetup: "test/support/build.ts",
  testTimeout: 240_000,
  hookTimeout: 240_000,
};

/** The emulated host takes both cores, so it has a run of its own. */
const HOST = {
  extends: true,
  test: {
    name: "host",
    include: ["test/host/*.test.ts"],
    globalSetup: "test/support/host-setup.ts",
    fileParallelism: false,
    testTimeout: 1_800_000,
    hookTimeout: 1_800_000,
  },
} satisfies TestProjectInlineConfiguration;

/** Vitest starts the largest files first. These are small for their time, and would end last with a core idle. */
const LONG_FILES = [
  "virtual-machines",
  "cuts-between-writes",
  "cuts-in-flight",
  "rollout-cuts",
  "going-back-cuts",
  "validators",
  "pull-request",
  "release-example",
  "lease-holders",
  "cloud-init",
  "interim-states",
  "images-remote",
  "crashes",
  "secrets",
  "lab",
  "examples",
  "guest-commands",
  "promises",
  "init",
  "install",
];

class LongFilesFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const sorted = await super.sort(files);
    const rank = ({ moduleId }: TestSpecification) => Number(!LONG_FILES.includes(basename(moduleId, ".test.ts")));
    const projects = sorted.map(({ project }) => project);
    return sorted.sort((a, b) => projects.indexOf(a.project) - projects.indexOf(b.project) || rank(a) - rank(b));
  }
}

export default defineConfig({
  resolve: {
    alias: [
      { find: /^@lxdcdk\/(\w+)$/, replacement: `${packages}/$1/src/index.ts` },
      { find: /^@lxdcdk\/(\w+)\/([\w-]+)$/, replacement: `${packages}/$1/src/$2/index.ts` },
    ],
  },
  test: {
    // Half of a test's time is spent waiting for its daemon, and loading the sources again for each file is wasted.
    maxWorkers: Math.min(availableParallelism() * 2, 8),
    isolate: false,
    sequence: { sequencer: LongFilesFirst },
    projects: [
      {
        extends: true,
        test: {
          name: "unit",
          include: ["packages/*/test/**/*.test.ts", "test/unit/*.test.ts", OFFLINE],
          testTimeout: 60_000,
        },
      },
      { extends: true, test: { name: "cli", include: ["test/cli/*.test.ts"], ...WITH_BUILD } },
      { extends: true, test: { name: "package", include: ["test/package/*.test.ts"], ...WITH_BUILD } },
      { extends: true, test: { name: "servers", include: ["test/*.test.ts"], exclude: [OFFLINE], ...WITH_BUILD } },
      ...(process.env.LXDCDK_TEST_HOST ? [HOST] : []),
    ],
  },
});
